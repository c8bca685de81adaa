#include "ops/samples/entry.h"

/// The function and its in-place form. A further argument gives the options of the wild calls.
#define ACTIVATION(op, ...)                         \
  SAMPLE((far(19)), op(a));                         \
  SAMPLE((far(3)), op##_(a));                       \
  WILD(op(any.reals() __VA_OPT__(, ) __VA_ARGS__)); \
  WILD(op##_(any.reals() __VA_OPT__(, ) __VA_ARGS__))

namespace retape::testing {
namespace {

/// Values that reach every piece of each piecewise function.
Tensor far(const Shape& shape) { return between(-7, 7, shape); }

/// Some functions are smooth at zero, although their formulas switch there.
Tensor origin() { return zeros(1, {.dtype = float64}); }

}  // namespace

OP(relu6) { ACTIVATION(relu6); }

OP(leaky_relu) {
  ACTIVATION(leaky_relu, {any.real(0.1)});
  SAMPLE((far(4)), leaky_relu_(a, {.negative_slope = -0.3}));
}

OP(elu) {
  ACTIVATION(elu, {any.real(1)});
  SAMPLE((far(4)), elu(a, {.alpha = 0.3}));
}

OP(selu) { ACTIVATION(selu); }

OP(silu) {
  ACTIVATION(silu);
  SAMPLE((origin()), silu(a) + mish(a) + softplus(a) + 3 * logsigmoid(a));
}

OP(mish) { ACTIVATION(mish); }

OP(hardtanh) {
  ACTIVATION(hardtanh, {any.real(-1), any.real(1)});
  SAMPLE((far(19)), hardtanh(a, {.min_val = -2.1, .max_val = 4.2}));
}

OP(hardswish) { ACTIVATION(hardswish); }
OP(hardsigmoid) { ACTIVATION(hardsigmoid); }

OP(gelu) {
  SAMPLE((far(19)), gelu(a));
  SAMPLE((origin()), gelu(a) + gelu(a, {.approximate = GeluApproximation::tanh}));
  WILD(gelu(any.reals(), {any.choice(GeluApproximation::tanh)}));
}

OP(gelu_tanh) { SAMPLE((far(19)), gelu(a, {.approximate = GeluApproximation::tanh})); }

OP(softplus) {
  SAMPLE((far(19)), softplus(a, {.beta = 1.5, .threshold = 4.2}));
  WILD(softplus(any.reals(), {any.real(1), any.real(20)}));
}

OP(logsigmoid) {
  SAMPLE((far(19)), logsigmoid(a));
  WILD(logsigmoid(any.reals()));
}

OP(prelu) {
  SAMPLE((reals({2, 3, 2}), reals(3)), prelu(a, b));
  SAMPLE((reals(19), reals(1)), prelu(a, b));
  WILD(prelu(any.reals({2, 3, 4}), any.reals(3)));
}

OP(glu) { SAMPLE((reals({3, 4, 2})), glu(a, any.integer(1))); }

OP(dropout) {
  SAMPLE((reals({3, 7})), dropout(a, {.p = 0.3}));
  SAMPLE((reals(5)), dropout(a, {.inplace = true}));
  WILD(dropout(images(any), {any.real(0.5), !any.flag(), any.flag()}));
}

OP(dropout2d) {
  SAMPLE((reals({2, 3, 2, 2})), dropout2d(a));
  WILD(dropout2d(images(any), {any.real(0.5), !any.flag(), any.flag()}));
}

OP(normalize, Operands::small) {
  SAMPLE((reals({2, 3})), normalize(a));
  SAMPLE((reals({2, 3, 2})), normalize(a, 3, {0, 2}));
  WILD(normalize(rows(any), any.real(2), any.list(1), {any.real(1e-12)}));
}

OP(cosine_similarity, Operands::small) {
  SAMPLE((reals({2, 1, 3}), reals({2, 3})), cosine_similarity(a, b, -1));
  WILD(cosine_similarity(rows(any), any.reals({4, 1}), any.integer(1), {any.real(1e-8)}));
}

}  // namespace retape::testing
