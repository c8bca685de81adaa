#include "ops/samples/samples.h"

namespace retape::testing {

// 19 elements fill a whole vector and a tail on every instruction set.
#define UNARY(op, input)           \
  sample(#op, {input}, OF(op(a))); \
  sample(#op, {input}, OF(a.op##_()))

#define UNARY_WITH_COMPLEX(op, input) \
  UNARY(op, input);                   \
  sample(#op, {complexes(3)}, OF(op(a)))

#define BINARY(op, left, right)                                \
  sample(#op, {left(19), right(19)}, OF(op(a, b)));            \
  sample(#op, {left({2, 1, 3}), right({4, 1})}, OF(op(a, b))); \
  sample(#op, {left({2, 3}), right(3)}, OF(a.op##_(b)));       \
  sample(#op, {left({}), right({0, 2})}, OF(op(a, b)));        \
  sample(#op, {left(3)}, OF(op(a, 1.25)));                     \
  sample(#op, {right(3)}, OF(op(1.25, a)))

#define BINARY_WITH_COMPLEX(op, left, right)               \
  BINARY(op, left, right);                                 \
  sample(#op, {complexes(3), complexes(3)}, OF(op(a, b))); \
  sample(#op, {left(3), complexes({2, 1})}, OF(op(a, b)))

static Tensor below_one(const Shape& shape) { return between(-0.9, 0.9, shape); }
static Tensor integers(const Shape& shape) { return randint(-9, 10, shape); }

SAMPLES(unary) {
  UNARY_WITH_COMPLEX(neg, reals(19));
  UNARY_WITH_COMPLEX(abs, reals(19));
  UNARY_WITH_COMPLEX(sgn, reals(19));
  UNARY_WITH_COMPLEX(square, reals(19));
  UNARY_WITH_COMPLEX(exp, reals(19));
  UNARY_WITH_COMPLEX(exp2, reals(19));
  UNARY_WITH_COMPLEX(expm1, reals(19));
  UNARY_WITH_COMPLEX(sigmoid, reals(19));
  UNARY_WITH_COMPLEX(sin, reals(19));
  UNARY_WITH_COMPLEX(cos, reals(19));
  UNARY_WITH_COMPLEX(atan, reals(19));
  UNARY_WITH_COMPLEX(sinh, reals(19));
  UNARY_WITH_COMPLEX(cosh, reals(19));
  UNARY_WITH_COMPLEX(tanh, reals(19));
  UNARY_WITH_COMPLEX(asinh, reals(19));
  UNARY_WITH_COMPLEX(logical_not, reals(19));
  UNARY_WITH_COMPLEX(reciprocal, positive(19));
  UNARY_WITH_COMPLEX(sqrt, positive(19));
  UNARY_WITH_COMPLEX(rsqrt, positive(19));
  UNARY_WITH_COMPLEX(log, positive(19));
  UNARY_WITH_COMPLEX(log2, positive(19));
  UNARY_WITH_COMPLEX(log10, positive(19));
  UNARY_WITH_COMPLEX(log1p, positive(19));
  UNARY_WITH_COMPLEX(tan, below_one(19));
  UNARY_WITH_COMPLEX(asin, below_one(19));
  UNARY_WITH_COMPLEX(acos, below_one(19));
  UNARY_WITH_COMPLEX(atanh, below_one(19));
  UNARY_WITH_COMPLEX(acosh, between(1.2, 3, 19));
  UNARY(sign, reals(19));
  UNARY(relu, reals(19));
  UNARY(erf, reals(19));
  UNARY(erfc, reals(19));
  UNARY(floor, reals(19));
  UNARY(ceil, reals(19));
  UNARY(trunc, reals(19));
  UNARY(round, reals(19));
  UNARY(frac, reals(19));
  UNARY(nan_to_num, reals(19));
  UNARY(erfinv, below_one(19));
  UNARY(logit, probabilities(19));
  UNARY(lgamma, positive(19));
  UNARY(digamma, positive(19));
  sample("digamma", {between(-1.7, -1.3, 4)}, OF(digamma(a)));
  sample("polygamma", {between(1, 3, 19)}, OF(polygamma(2, a)));
  sample("clamped_logit", {between(0, 1, 19)}, OF(logit(a, {.eps = 0.2})));
  sample("round_decimals", {reals(19)}, OF(round(a, {.decimals = 1})));
  sample("nan_to_num", {complexes(3)}, OF(nan_to_num(a)));
  sample("angle", {reals(19)}, OF(angle(a)));
  sample("angle", {complexes(3)}, OF(angle(a)));
  sample("conj", {complexes(3)}, OF(conj(a)));
  sample("real", {complexes(3)}, OF(real(a)));
  sample("imag", {complexes(3)}, OF(imag(a)));
  sample("complex", {reals({2, 1}), reals(3)}, OF(complex(a.to(float64), b.to(float64))));
}

SAMPLES(arithmetic) {
  BINARY_WITH_COMPLEX(add, reals, reals);
  BINARY_WITH_COMPLEX(sub, reals, reals);
  BINARY_WITH_COMPLEX(mul, reals, reals);
  BINARY_WITH_COMPLEX(div, reals, positive);
  BINARY_WITH_COMPLEX(pow, positive, positive);
  BINARY(floor_divide, reals, positive);
  BINARY(fmod, reals, positive);
  BINARY(remainder, reals, positive);
  BINARY(atan2, reals, positive);
  BINARY(hypot, reals, reals);
  BINARY(xlogy, reals, positive);
  sample("mul", {reals(3)}, OF(a.mul_(a)));
  sample("add_scaled", {reals(19), reals(19)}, OF(add(a, b, {.alpha = 2.5})));
  sample("add_scaled", {reals({2, 3}), reals(3)}, OF(a.sub_(b, {.alpha = 0.3})));
  sample("trunc_divide", {reals(19), positive(19)},
         OF(div(a, b, {.rounding_mode = RoundingMode::trunc})));
  sample("pow", {positive(3)}, OF(pow(a, 0.3)));
  sample("cube", {reals(19)}, OF(pow(a, 3)));
  sample("logaddexp", {reals(19), reals({2, 1})}, OF(logaddexp(a, b)));
  sample("logaddexp", {complexes(3), complexes(3)}, OF(logaddexp(a, b)));
  sample("lerp", {reals(19), reals(19), between(0, 1, 19)}, OF(lerp(a, b, c)));
  sample("lerp", {complexes(3), complexes(3)}, OF(a.lerp_(b, 0.3)));
  sample("addcmul", {reals(19), reals(19), reals({2, 1})}, OF(addcmul(a, b, c, {.value = 0.3})));
  sample("addcmul", {complexes(3), complexes(3), complexes(3)}, OF(a.addcmul_(b, c)));
  sample("addcdiv", {reals(19), reals(19), positive({2, 1})}, OF(addcdiv(a, b, c, {.value = 0.3})));
  sample("addcdiv", {complexes(3), complexes(3), complexes(3)}, OF(a.addcdiv_(b, c)));
}

SAMPLES(choice) {
  sample("where", {reals(19) > 0, reals(19), reals({2, 1})}, OF(where(a, b, c)));
  sample("where", {reals(4) > 0, complexes(4)}, OF(where(a, b, 2)));
  sample("maximum", {reals(19), reals({2, 1})}, OF(maximum(a, b)));
  sample("minimum", {reals(19), reals({2, 1})}, OF(minimum(a, b)));
  sample("clamp_min", {reals(19)}, OF(clamp_min(a, 0.5)));
  sample("clamp_max", {reals(19)}, OF(a.clamp_max_(0.5)));
  sample("clamp_min_tensor", {reals({3, 19}), reals(19)}, OF(a.clamp_min_(b)));
  sample("clamp_max_tensor", {reals({3, 1}), reals(19)}, OF(clamp_max(a, b)));
  sample("clamp_tensor", {reals(19), reals(19), reals(19)}, OF(clamp(a, b, c)));
  sample("clamp", {reals(19)}, OF(a.clamp_(-1, 1)));
}

SAMPLES(comparison) {
  BINARY_WITH_COMPLEX(eq, reals, reals);
  BINARY_WITH_COMPLEX(ne, reals, reals);
  BINARY(lt, reals, reals);
  BINARY(le, reals, reals);
  BINARY(gt, reals, reals);
  BINARY(ge, reals, reals);
  BINARY(logical_and, reals, reals);
  BINARY(logical_or, reals, reals);
  BINARY(logical_xor, reals, reals);
  sample("isnan", {reals(19)}, OF(isnan(log(relu(a) - (a < -1).to(a.dtype())))));
  sample("isinf", {reals(19)}, OF(isinf(log(relu(a) - (a < -1).to(a.dtype())))));
  sample("isfinite", {reals(19)}, OF(isfinite(log(relu(a) - (a < -1).to(a.dtype())))));
  sample("isclose", {reals(19), reals(19)}, OF(isclose(a, b, {.atol = 1})));
  sample("allclose", {reals(3), reals(3)}, OF(tensor({allclose(a, a), allclose(a, b)})));
  sample("equal", {reals(3), reals(3)}, OF(tensor({equal(a, a), equal(a, b)})));
  UNARY(bitwise_not, integers(19));
  sample("bitwise_and", {integers(19), integers(19)}, OF(a & b));
  sample("bitwise_or", {integers(19), integers(19)}, OF(a | b));
  sample("bitwise_xor", {integers(19), integers(19)}, OF(a ^ b));
}

}  // namespace retape::testing
