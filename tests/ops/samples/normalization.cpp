#include "ops/samples/samples.h"

namespace retape::testing {
namespace {

/// Running statistics, which have no gradient and so cannot be a sample's inputs.
Tensor running(const Tensor& x) { return (arange(x.size(1), x.options()) + 1) / 2; }

}  // namespace

SAMPLES(norms) {
  sample("layer_norm", {reals({2, 2, 3}), reals({2, 3}), reals({2, 3})},
         OF(layer_norm(a, {2, 3}, b, c)));
  sample("layer_norm", {reals({2, 5}), reals(5)}, OF(layer_norm(a, 5, {}, b, {.eps = 0.1})));
  sample("rms_norm", {reals({2, 5}), reals(5)}, OF(rms_norm(a, 5, b, {.eps = 0.1})));
  sample("rms_norm", {complexes({2, 3}), complexes(3)}, OF(rms_norm(a, 3, b, {.eps = 2})));

  sample("group_norm", {reals({2, 4, 3}), reals(4), reals(4)}, OF(group_norm(a, 2, b, c)));
  sample("group_norm", {reals({2, 4, 2, 1})}, OF(group_norm(channels_last(a), 2)));
  sample("instance_norm", {reals({2, 2, 4}), reals(2), reals(2)},
         OF(instance_norm(a, running(a), running(a), b, c)));
  sample("instance_norm", {reals({2, 2, 2}), reals(2)},
         OF(instance_norm(a, running(a), running(a), b, {}, {.use_input_stats = false})));

  sample("batch_norm", {reals({2, 2, 3}), reals(2), reals(2)},
         OF(batch_norm(a, running(a), running(a), b, c, {.training = true})));
  sample("batch_norm", {reals({2, 3, 2, 1})},
         OF(batch_norm(channels_last(a), {}, {}, {}, {}, {.training = true})));
  sample("batch_norm", {reals({1, 3, 2, 1}), reals(3), reals(3)},
         OF(batch_norm(channels_last(a), running(a), running(a), b, c)));
}

SAMPLES(attention) {
  const char* op = "scaled_dot_product_attention";
  sample(op, {reals({3, 2}), reals({2, 2}), reals({2, 3})},
         OF(scaled_dot_product_attention(a, b, c, {.is_causal = true})));
  sample(op, {reals({2, 2, 2}), reals({1, 3, 2}), reals({1, 3, 1}), reals({2, 3})},
         OF(scaled_dot_product_attention(a, b, c,
                                         {.attn_mask = d, .scale = 0.4, .enable_gqa = true})));
  sample(op, {reals({2, 1}), reals({5, 1}), reals({5, 2}), reals(5)},
         OF(scaled_dot_product_attention(a, b, c, {.attn_mask = d, .dropout_p = 0.4})));
  sample(op, {reals({2, 2}), reals({3, 2}), tensor({{true, false, true}, {false, false, false}})},
         OF(scaled_dot_product_attention(a, b, b, {.attn_mask = c})));
}

}  // namespace retape::testing
