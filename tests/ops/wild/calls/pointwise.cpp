#include "ops/wild/call.h"

// The op and its in-place form.
#define BOTH(first, op, ...) CALL(first.op(__VA_ARGS__)), CALL(first.op##_(__VA_ARGS__))
#define UNARY(op) BOTH(any.reals(), op, )
#define BINARY(op) BOTH(any.reals(), op, any.or_number(any.reals(3)))
#define BITWISE(op) BOTH(any.indices({2, 3}), op, any.or_number(any.indices(3)))
#define ACTIVATION(op, ...) CALL(op(__VA_ARGS__)), CALL(op##_(__VA_ARGS__))

namespace retape::wild {

Calls pointwise_calls() {
  return {
      // clang-format off
      UNARY(abs), UNARY(neg), UNARY(sign), UNARY(sgn), UNARY(reciprocal), UNARY(square),
      UNARY(sqrt), UNARY(rsqrt), UNARY(exp), UNARY(exp2), UNARY(expm1), UNARY(log), UNARY(log2),
      UNARY(log10), UNARY(log1p), UNARY(sin), UNARY(cos), UNARY(tan), UNARY(asin), UNARY(acos),
      UNARY(atan), UNARY(sinh), UNARY(cosh), UNARY(tanh), UNARY(asinh), UNARY(acosh), UNARY(atanh),
      UNARY(erf), UNARY(erfc), UNARY(erfinv), UNARY(lgamma), UNARY(digamma), UNARY(sigmoid),
      UNARY(floor), UNARY(ceil), UNARY(trunc), UNARY(frac), UNARY(logical_not), UNARY(relu),

      BINARY(mul), BINARY(floor_divide), BINARY(remainder), BINARY(fmod), BINARY(pow),
      BINARY(atan2), BINARY(hypot), BINARY(xlogy), BINARY(eq), BINARY(ne), BINARY(lt), BINARY(le),
      BINARY(gt), BINARY(ge), BINARY(logical_and), BINARY(logical_or), BINARY(logical_xor),
      BINARY(clamp_min), BINARY(clamp_max),
      BITWISE(bitwise_and), BITWISE(bitwise_or), BITWISE(bitwise_xor),
      // clang-format on

      BOTH(any.indices({2, 3}), bitwise_not, ),
      BOTH(any.reals(), round, {any.integer(0)}),
      BOTH(any.fractions(), logit, {any.real(0.2)}),
      CALL(any.fractions().logit()),
      BOTH(any.reals(), nan_to_num, {any.real(0), any.real(1), any.real(-1)}),
      BOTH(any.reals(), polygamma, any.integer(2)),
      CALL(any.reals().isnan()),
      CALL(any.reals().isinf()),
      CALL(any.reals().isfinite()),
      CALL(any.reals().angle()),
      CALL(any.complexes().conj()),
      CALL(any.complexes().real()),
      CALL(any.complexes().imag()),
      CALL(complex(any.reals(), any.reals(3))),

      BOTH(any.reals(), add, any.or_number(any.reals(3)), {any.scalar()}),
      BOTH(any.reals(), sub, any.or_number(any.reals(3)), {any.scalar()}),
      BOTH(any.reals(), div, any.or_number(any.reals(3)), {any.choice(RoundingMode::floor)}),
      CALL(pow(any.scalar(2), any.or_number(any.reals()))),
      CALL(div(any.scalar(2), any.or_number(any.reals()), {any.choice(RoundingMode::floor)})),
      CALL(remainder(any.integer(7), any.integer(-1))),
      CALL(fmod(any.integer(7), any.integer(-1))),
      CALL(floor_divide(any.integer(7), any.integer(-1))),
      CALL(any.reals().maximum(any.or_number(any.reals(3)))),
      CALL(any.reals().minimum(any.or_number(any.reals(3)))),
      CALL(any.reals().logaddexp(any.or_number(any.reals(3)))),
      BOTH(any.reals(), clamp, any.or_none(any.reals(3)), any.or_none(any.reals(3))),
      BOTH(any.reals(), clamp, any.scalar(-1), any.scalar(1)),
      BOTH(any.reals(), lerp, any.reals(3), any.or_number(any.fractions())),
      BOTH(any.reals(), addcmul, any.reals(3), any.reals(), {any.scalar()}),
      BOTH(any.reals(), addcdiv, any.reals(3), any.reals(), {any.scalar()}),
      CALL(where(any.mask(), any.or_number(any.reals(3)), any.or_number(any.reals()))),
      CALL(any.reals().isclose(any.reals(3), {any.real(1e-5), any.real(1e-8), any.flag()})),

      ACTIVATION(relu6, any.reals()),
      ACTIVATION(leaky_relu, any.reals(), {any.real(0.1)}),
      ACTIVATION(elu, any.reals(), {any.real(1)}),
      ACTIVATION(selu, any.reals()),
      ACTIVATION(silu, any.reals()),
      ACTIVATION(mish, any.reals()),
      ACTIVATION(hardtanh, any.reals(), {any.real(-1), any.real(1)}),
      ACTIVATION(hardswish, any.reals()),
      ACTIVATION(hardsigmoid, any.reals()),
      CALL(prelu(any.reals({2, 3, 4}), any.reals(3))),
      CALL(gelu(any.reals(), {any.choice(GeluApproximation::tanh)})),
      CALL(softplus(any.reals(), {any.real(1), any.real(20)})),
      CALL(logsigmoid(any.reals())),
      CALL(glu(any.reals({3, 4}), any.integer(-1))),
  };
}

}  // namespace retape::wild
