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

OP(celu) {
  ACTIVATION(celu, {any.real(0.7)});
  SAMPLE((far(4)), celu_(a, {.alpha = 0.3}));
  SAMPLE((reals(4)), celu(a, {.alpha = -1.5}));
}

OP(softsign) {
  SAMPLE((far(19)), softsign(a));
  SAMPLE((complexes(3)), softsign(a));
}

OP(softshrink) { SAMPLE((far(19)), softshrink(a, {any.real(1.7)})); }

OP(threshold) {
  SAMPLE((far(19)), threshold(a, any.scalar(1.7), any.scalar(-2)));
  SAMPLE((far(3)), threshold_(a, any.scalar(0), any.scalar(0.5)));
}

OP(softmin, Operands::small) { SAMPLE((reals({2, 3})), softmin(a, any.integer(1), {any.dtype()})); }

// The noise is drawn in the logits' precision. In float64 it is the same for all the tests' dtypes.
OP(gumbel_softmax, Operands::small) {
  SAMPLE((reals({2, 3})), gumbel_softmax(a.to(float64), {.tau = 1.5}));
  SAMPLE((reals({2, 3})), gumbel_softmax(a.detach().to(float64), {.hard = true, .dim = 0}));
  WILD(gumbel_softmax(rows(any), {any.real(1), any.flag(), any.real(1e-10), any.integer(1)}));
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

OP(pairwise_distance, Operands::small) {
  SAMPLE((reals({2, 3}), positive(3)), pairwise_distance(a, b));
  SAMPLE((complexes({2, 3}), reals({2, 3})), pairwise_distance(a, b, {3, 0.1, true}));
  WILD(pairwise_distance(rows(any), any.reals({4, 1}), {any.real(2), any.real(1e-6), any.flag()}));
}

OP(pdist, Operands::small) {
  SAMPLE((reals({4, 2})), pdist(wide(a)));
  SAMPLE((reals({3, 2})), pdist(wide(a), any.real(3)));
}

OP(bilinear, Operands::small) {
  SAMPLE((reals({3, 2}), reals({3, 2}), reals({1, 2, 2}), reals(1)), bilinear(a, b, c, d));
  SAMPLE((reals({3, 1, 2}), reals({3, 1, 1}), reals({2, 2, 1})), bilinear(a, b, c));
}

OP(embedding_bag, Operands::small) {
  using enum EmbeddingBagMode;
  const Tensor indices = tensor({3, 0, 2, 2, 1, 3, 0});
  const Tensor offsets = tensor({0, 5, 5});
  const Tensor matrix = tensor({{3, 0}, {1, 1}, {2, 1}});
  SAMPLE((indices, reals({4, 2}), offsets), embedding_bag(a, b, c, {.padding_idx = 2}));
  SAMPLE((indices, reals({4, 2}), offsets), embedding_bag(a, b, c, {.mode = max}));
  SAMPLE(
      (indices, reals({4, 2}), offsets, reals(7)),
      embedding_bag(a, b, c, {.mode = sum, .per_sample_weights = d, .include_last_offset = true}));
  SAMPLE((matrix, reals({4, 2})), embedding_bag(a, b));
  SAMPLE((matrix, reals({4, 2})), embedding_bag(a, b, {}, {.mode = max, .padding_idx = -3}));
  WILD(embedding_bag(any.indices(5), any.reals({2, 3}), any.or_none(any.indices(2, 1)),
                     {.norm_type = any.real(2),
                      .scale_grad_by_freq = any.flag(),
                      .mode = any.choice(max),
                      .include_last_offset = any.flag(),
                      .padding_idx = any.optional(1)}));
}

}  // namespace retape::testing
