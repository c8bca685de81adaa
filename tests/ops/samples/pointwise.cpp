#include "ops/samples/entry.h"

// Inputs have 19 elements, which fill a whole vector and leave a tail on every instruction set.

/// Wild calls of a method and of its in-place form.
#define WILD_METHODS(self, op, ...) \
  WILD(self.op(__VA_ARGS__));       \
  WILD(self.op##_(__VA_ARGS__))

#define UNARY_SAMPLES(op, input) \
  SAMPLE((input), op(a));        \
  SAMPLE((input), a.op##_())

#define UNARY(op, input)    \
  UNARY_SAMPLES(op, input); \
  WILD_METHODS(any.reals(), op)

#define UNARY_WITH_COMPLEX(op, input) \
  UNARY(op, input);                   \
  SAMPLE((complexes(3)), op(a))

#define BINARY_SAMPLES(op, left, right)               \
  SAMPLE((left(19), right(19)), op(a, b));            \
  SAMPLE((left({2, 1, 3}), right({4, 1})), op(a, b)); \
  SAMPLE((left({2, 3}), right(3)), a.op##_(b));       \
  SAMPLE((left({}), right({0, 2})), op(a, b));        \
  SAMPLE((left(3)), op(a, 1.25));                     \
  SAMPLE((right(3)), op(1.25, a))

#define COMPLEX_SAMPLES(op, left)                 \
  SAMPLE((complexes(3), complexes(3)), op(a, b)); \
  SAMPLE((left(3), complexes({2, 1})), op(a, b))

#define BINARY(op, left, right)    \
  BINARY_SAMPLES(op, left, right); \
  WILD_METHODS(any.reals(), op, any.or_number(any.reals(3)))

#define BINARY_WITH_COMPLEX(op, left, right) \
  BINARY(op, left, right);                   \
  COMPLEX_SAMPLES(op, left)

namespace retape::testing {
namespace {

Tensor below_one(const Shape& shape) { return between(-0.9, 0.9, shape); }
Tensor integers(const Shape& shape) { return randint(-9, 10, shape); }

}  // namespace

OP(neg) { UNARY_WITH_COMPLEX(neg, reals(19)); }
OP(abs) { UNARY_WITH_COMPLEX(abs, reals(19)); }
OP(sgn) { UNARY_WITH_COMPLEX(sgn, reals(19)); }
OP(square) { UNARY_WITH_COMPLEX(square, reals(19)); }
OP(exp) { UNARY_WITH_COMPLEX(exp, reals(19)); }
OP(exp2) { UNARY_WITH_COMPLEX(exp2, reals(19)); }
OP(expm1) { UNARY_WITH_COMPLEX(expm1, reals(19)); }
OP(sigmoid) { UNARY_WITH_COMPLEX(sigmoid, reals(19)); }
OP(sin) { UNARY_WITH_COMPLEX(sin, reals(19)); }
OP(cos) { UNARY_WITH_COMPLEX(cos, reals(19)); }
OP(atan) { UNARY_WITH_COMPLEX(atan, reals(19)); }
OP(sinh) { UNARY_WITH_COMPLEX(sinh, reals(19)); }
OP(cosh) { UNARY_WITH_COMPLEX(cosh, reals(19)); }
OP(tanh) { UNARY_WITH_COMPLEX(tanh, reals(19)); }
OP(asinh) { UNARY_WITH_COMPLEX(asinh, reals(19)); }
OP(logical_not) { UNARY_WITH_COMPLEX(logical_not, reals(19)); }
OP(reciprocal) { UNARY_WITH_COMPLEX(reciprocal, positive(19)); }
OP(sqrt) { UNARY_WITH_COMPLEX(sqrt, positive(19)); }
OP(rsqrt) { UNARY_WITH_COMPLEX(rsqrt, positive(19)); }
OP(log) { UNARY_WITH_COMPLEX(log, positive(19)); }
OP(log2) { UNARY_WITH_COMPLEX(log2, positive(19)); }
OP(log10) { UNARY_WITH_COMPLEX(log10, positive(19)); }
OP(log1p) { UNARY_WITH_COMPLEX(log1p, positive(19)); }
OP(tan) { UNARY_WITH_COMPLEX(tan, below_one(19)); }
OP(asin) { UNARY_WITH_COMPLEX(asin, below_one(19)); }
OP(acos) { UNARY_WITH_COMPLEX(acos, below_one(19)); }
OP(atanh) { UNARY_WITH_COMPLEX(atanh, below_one(19)); }
OP(acosh) { UNARY_WITH_COMPLEX(acosh, between(1.2, 3, 19)); }
OP(sign) { UNARY(sign, reals(19)); }
OP(relu) { UNARY(relu, reals(19)); }
OP(erf) { UNARY(erf, reals(19)); }
OP(erfc) { UNARY(erfc, reals(19)); }
OP(floor) { UNARY(floor, reals(19)); }
OP(ceil) { UNARY(ceil, reals(19)); }
OP(trunc) { UNARY(trunc, reals(19)); }

OP(round) {
  UNARY_SAMPLES(round, reals(19));
  WILD_METHODS(any.reals(), round, {any.integer(0)});
}

OP(frac) { UNARY(frac, reals(19)); }

OP(nan_to_num) {
  UNARY_SAMPLES(nan_to_num, reals(19));
  SAMPLE((complexes(3)), nan_to_num(a));
  WILD_METHODS(any.reals(), nan_to_num, {any.real(0), any.real(1), any.real(-1)});
}

OP(erfinv) { UNARY(erfinv, below_one(19)); }

OP(logit) {
  UNARY_SAMPLES(logit, probabilities(19));
  WILD_METHODS(any.fractions(), logit, {any.real(0.2)});
  WILD(any.fractions().logit());
}

OP(lgamma) { UNARY(lgamma, positive(19)); }

OP(digamma) {
  UNARY(digamma, positive(19));
  SAMPLE((between(-1.7, -1.3, 4)), digamma(a));
}

OP(polygamma) {
  SAMPLE((between(1, 3, 19)), polygamma(2, a));
  WILD_METHODS(any.reals(), polygamma, any.integer(2));
}

OP(clamped_logit) { SAMPLE((between(0, 1, 19)), logit(a, {.eps = 0.2})); }
OP(round_decimals) { SAMPLE((reals(19)), round(a, {.decimals = 1})); }

OP(angle) {
  SAMPLE((reals(19)), angle(a));
  SAMPLE((complexes(3)), angle(a));
  WILD(any.reals().angle());
}

OP(conj) {
  SAMPLE((complexes(3)), conj(a));
  WILD(any.complexes().conj());
}

OP(real) {
  SAMPLE((complexes(3)), real(a));
  WILD(any.complexes().real());
}

OP(imag) {
  SAMPLE((complexes(3)), imag(a));
  WILD(any.complexes().imag());
}

OP(complex) {
  SAMPLE((reals({2, 1}), reals(3)), complex(a.to(float64), b.to(float64)));
  WILD(complex(any.reals(), any.reals(3)));
}

OP(add) {
  BINARY_SAMPLES(add, reals, reals);
  COMPLEX_SAMPLES(add, reals);
  WILD_METHODS(any.reals(), add, any.or_number(any.reals(3)), {any.scalar()});
}

OP(sub) {
  BINARY_SAMPLES(sub, reals, reals);
  COMPLEX_SAMPLES(sub, reals);
  WILD_METHODS(any.reals(), sub, any.or_number(any.reals(3)), {any.scalar()});
}

OP(mul) {
  BINARY_WITH_COMPLEX(mul, reals, reals);
  SAMPLE((reals(3)), a.mul_(a));
}

OP(div) {
  BINARY_SAMPLES(div, reals, positive);
  COMPLEX_SAMPLES(div, reals);
  WILD_METHODS(any.reals(), div, any.or_number(any.reals(3)), {any.choice(RoundingMode::floor)});
  WILD(div(any.scalar(2), any.or_number(any.reals()), {any.choice(RoundingMode::floor)}));
}

OP(pow) {
  BINARY_WITH_COMPLEX(pow, positive, positive);
  SAMPLE((positive(3)), pow(a, 0.3));
  WILD(pow(any.scalar(2), any.or_number(any.reals())));
}

OP(floor_divide) {
  BINARY(floor_divide, reals, positive);
  WILD(floor_divide(any.integer(7), any.integer(-1)));
}

OP(fmod) {
  BINARY(fmod, reals, positive);
  WILD(fmod(any.integer(7), any.integer(-1)));
}

OP(remainder) {
  BINARY(remainder, reals, positive);
  WILD(remainder(any.integer(7), any.integer(-1)));
}

OP(atan2) { BINARY(atan2, reals, positive); }
OP(hypot) { BINARY(hypot, reals, reals); }
OP(xlogy) { BINARY(xlogy, reals, positive); }

OP(add_scaled) {
  SAMPLE((reals(19), reals(19)), add(a, b, {.alpha = 2.5}));
  SAMPLE((reals({2, 3}), reals(3)), a.sub_(b, {.alpha = 0.3}));
}

OP(trunc_divide) {
  SAMPLE((reals(19), positive(19)), div(a, b, {.rounding_mode = RoundingMode::trunc}));
}

OP(cube) { SAMPLE((reals(19)), pow(a, 3)); }

OP(logaddexp) {
  SAMPLE((reals(19), reals({2, 1})), logaddexp(a, b));
  SAMPLE((complexes(3), complexes(3)), logaddexp(a, b));
  WILD(any.reals().logaddexp(any.or_number(any.reals(3))));
}

OP(lerp) {
  SAMPLE((reals(19), reals(19), between(0, 1, 19)), lerp(a, b, c));
  SAMPLE((complexes(3), complexes(3)), a.lerp_(b, 0.3));
  WILD_METHODS(any.reals(), lerp, any.reals(3), any.or_number(any.fractions()));
}

OP(addcmul) {
  SAMPLE((reals(19), reals(19), reals({2, 1})), addcmul(a, b, c, {.value = 0.3}));
  SAMPLE((complexes(3), complexes(3), complexes(3)), a.addcmul_(b, c));
  WILD_METHODS(any.reals(), addcmul, any.reals(3), any.reals(), {any.scalar()});
}

OP(addcdiv) {
  SAMPLE((reals(19), reals(19), positive({2, 1})), addcdiv(a, b, c, {.value = 0.3}));
  SAMPLE((complexes(3), complexes(3), complexes(3)), a.addcdiv_(b, c));
  WILD_METHODS(any.reals(), addcdiv, any.reals(3), any.reals(), {any.scalar()});
}

OP(where) {
  SAMPLE((reals(19) > 0, reals(19), reals({2, 1})), where(a, b, c));
  SAMPLE((reals(4) > 0, complexes(4)), where(a, b, 2));
  WILD(where(any.mask(), any.or_number(any.reals(3)), any.or_number(any.reals())));
}

OP(maximum) {
  SAMPLE((reals(19), reals({2, 1})), maximum(a, b));
  WILD(any.reals().maximum(any.or_number(any.reals(3))));
}

OP(minimum) {
  SAMPLE((reals(19), reals({2, 1})), minimum(a, b));
  WILD(any.reals().minimum(any.or_number(any.reals(3))));
}

OP(clamp_min) {
  SAMPLE((reals(19)), clamp_min(a, 0.5));
  WILD_METHODS(any.reals(), clamp_min, any.or_number(any.reals(3)));
}

OP(clamp_max) {
  SAMPLE((reals(19)), a.clamp_max_(0.5));
  WILD_METHODS(any.reals(), clamp_max, any.or_number(any.reals(3)));
}

OP(clamp_min_tensor) { SAMPLE((reals({3, 19}), reals(19)), a.clamp_min_(b)); }
OP(clamp_max_tensor) { SAMPLE((reals({3, 1}), reals(19)), clamp_max(a, b)); }
OP(clamp_tensor) { SAMPLE((reals(19), reals(19), reals(19)), clamp(a, b, c)); }

OP(clamp) {
  SAMPLE((reals(19)), a.clamp_(-1, 1));
  WILD_METHODS(any.reals(), clamp, any.or_none(any.reals(3)), any.or_none(any.reals(3)));
  WILD_METHODS(any.reals(), clamp, any.scalar(-1), any.scalar(1));
}

OP(eq) { BINARY_WITH_COMPLEX(eq, reals, reals); }
OP(ne) { BINARY_WITH_COMPLEX(ne, reals, reals); }
OP(lt) { BINARY(lt, reals, reals); }
OP(le) { BINARY(le, reals, reals); }
OP(gt) { BINARY(gt, reals, reals); }
OP(ge) { BINARY(ge, reals, reals); }
OP(logical_and) { BINARY(logical_and, reals, reals); }
OP(logical_or) { BINARY(logical_or, reals, reals); }
OP(logical_xor) { BINARY(logical_xor, reals, reals); }

OP(isnan) {
  SAMPLE((reals(19)), isnan(log(relu(a) - (a < -1).to(a.dtype()))));
  WILD(any.reals().isnan());
}

OP(isinf) {
  SAMPLE((reals(19)), isinf(log(relu(a) - (a < -1).to(a.dtype()))));
  WILD(any.reals().isinf());
}

OP(isfinite) {
  SAMPLE((reals(19)), isfinite(log(relu(a) - (a < -1).to(a.dtype()))));
  WILD(any.reals().isfinite());
}

OP(isclose) {
  SAMPLE((reals(19), reals(19)), isclose(a, b, {.atol = 1}));
  WILD(any.reals().isclose(any.reals(3), {any.real(1e-5), any.real(1e-8), any.flag()}));
}

OP(allclose, Operands::small) {
  SAMPLE((reals(3), reals(3)), tensor({allclose(a, a), allclose(a, b)}));
  WILD(tensor(any.reals().allclose(any.reals(3), {any.real(0.1), any.real(0), any.flag()})));
}

OP(equal, Operands::small) {
  SAMPLE((reals(3), reals(3)), tensor({equal(a, a), equal(a, b)}));
  WILD(tensor(any.reals().equal(any.reals())));
}

OP(bitwise_not) {
  UNARY_SAMPLES(bitwise_not, integers(19));
  WILD_METHODS(any.indices({2, 3}), bitwise_not);
}

OP(bitwise_and) {
  SAMPLE((integers(19), integers(19)), a & b);
  WILD_METHODS(any.indices({2, 3}), bitwise_and, any.or_number(any.indices(3)));
}

OP(bitwise_or) {
  SAMPLE((integers(19), integers(19)), a | b);
  WILD_METHODS(any.indices({2, 3}), bitwise_or, any.or_number(any.indices(3)));
}

OP(bitwise_xor) {
  SAMPLE((integers(19), integers(19)), a ^ b);
  WILD_METHODS(any.indices({2, 3}), bitwise_xor, any.or_number(any.indices(3)));
}

}  // namespace retape::testing
