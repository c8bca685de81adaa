#include "ops/samples/samples.h"

namespace retape::testing {

// Wide enough to reach every piece of each function.
static Tensor far(const Shape& shape) { return between(-7, 7, shape); }

#define ACTIVATION(op)               \
  sample(#op, {far(19)}, OF(op(a))); \
  sample(#op, {far(3)}, OF(op##_(a)))

SAMPLES(activations) {
  ACTIVATION(relu6);
  ACTIVATION(leaky_relu);
  ACTIVATION(elu);
  ACTIVATION(selu);
  ACTIVATION(silu);
  ACTIVATION(mish);
  ACTIVATION(hardtanh);
  ACTIVATION(hardswish);
  ACTIVATION(hardsigmoid);
  sample("leaky_relu", {far(4)}, OF(leaky_relu_(a, {.negative_slope = -0.3})));
  sample("elu", {far(4)}, OF(elu(a, {.alpha = 0.3})));
  sample("hardtanh", {far(19)}, OF(hardtanh(a, {.min_val = -2.1, .max_val = 4.2})));
  sample("gelu", {far(19)}, OF(gelu(a)));
  sample("gelu_tanh", {far(19)}, OF(gelu(a, {.approximate = GeluApproximation::tanh})));
  sample("softplus", {far(19)}, OF(softplus(a, {.beta = 1.5, .threshold = 4.2})));
  sample("logsigmoid", {far(19)}, OF(logsigmoid(a)));
  sample("prelu", {reals({2, 3, 2}), reals(3)}, OF(prelu(a, b)));
  sample("prelu", {reals(19), reals(1)}, OF(prelu(a, b)));
  sample("glu", {reals({3, 4, 2})}, OF(glu(a, 1)));

  // The formulas of these change sides at zero, where the functions are smooth.
  const Tensor zero = zeros(1, {.dtype = float64});
  sample("silu", {zero}, OF(silu(a) + mish(a) + softplus(a) + 3 * logsigmoid(a)));
  sample("gelu", {zero}, OF(gelu(a) + gelu(a, {.approximate = GeluApproximation::tanh})));
}

SAMPLES(dropout) {
  sample("dropout", {reals({3, 7})}, OF(dropout(a, {.p = 0.3})));
  sample("dropout", {reals(5)}, OF(dropout(a, {.inplace = true})));
  sample("dropout2d", {reals({2, 3, 2, 2})}, OF(dropout2d(a)));
}

SAMPLES(embedding) {
  const Tensor indices = tensor({{2, 0, 2}, {3, 2, 0}});
  sample("embedding", {indices, reals({5, 3})}, OF(embedding(a, b)));
  sample("embedding", {indices.to(int32), complexes({4, 1})}, OF(embedding(a, b)));
  sample("one_hot", {indices}, OF(one_hot(a)));
}

SAMPLES(directions) {
  sample("normalize", {reals({2, 3})}, OF(normalize(a)));
  sample("normalize", {reals({2, 3, 2})}, OF(normalize(a, 3, {0, 2})));
  sample("cosine_similarity", {reals({2, 1, 3}), reals({2, 3})}, OF(cosine_similarity(a, b, -1)));
}

}  // namespace retape::testing
