// The norms and attention of retape.nn.functional.

#include "table.h"

namespace retape::python {
namespace {

using Maybe = const MaybeTensor&;

// PyTorch has these at its top level too.
void bind_stateless_norms(const Table& table) {
  table.function(
      "layer_norm(input, normalized_shape, weight=None, bias=None, eps)",
      [](In x, const Shape& shape, Maybe weight, Maybe bias, const LayerNormOptions& options) {
        return layer_norm(x, shape, weight, bias, options);
      });
  table.function("rms_norm(input, normalized_shape, weight=None, eps)",
                 [](In x, const Shape& shape, Maybe weight, const RmsNormOptions& options) {
                   return rms_norm(x, shape, weight, options);
                 });
  table.function(
      "group_norm(input, num_groups, weight=None, bias=None, eps)",
      [](In x, int64_t groups, Maybe weight, Maybe bias, const GroupNormOptions& options) {
        return group_norm(x, groups, weight, bias, options);
      });
}

}  // namespace

void bind_normalization(const Table& table) {
  const Table nn = table.submodule("_functional");
  bind_stateless_norms(table);
  bind_stateless_norms(nn);
  nn.function(
      "batch_norm(input, running_mean, running_var, weight=None, bias=None, training, momentum, "
      "eps)",
      [](In x, Maybe mean, Maybe variance, Maybe weight, Maybe bias,
         const BatchNormOptions& options) {
        return batch_norm(x, mean, variance, weight, bias, options);
      });
  nn.function(
      "instance_norm(input, running_mean=None, running_var=None, weight=None, bias=None, "
      "use_input_stats, momentum, eps)",
      [](In x, Maybe mean, Maybe variance, Maybe weight, Maybe bias,
         const InstanceNormOptions& options) {
        return instance_norm(x, mean, variance, weight, bias, options);
      });
  nn.function(
      "scaled_dot_product_attention(query, key, value, attn_mask, dropout_p, is_causal, *, scale, "
      "enable_gqa)",
      long_running(scaled_dot_product_attention));
}

}  // namespace retape::python
