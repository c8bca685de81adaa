// The norms and attention of retape.nn.functional.

#include "table.h"

namespace retape::python {
namespace {

using Maybe = const MaybeTensor&;

// PyTorch has these at its top level too.
void bind_stateless_norms(const Table& table) {
  table.function("layer_norm(input, normalized_shape, weight=None, bias=None, eps=1e-05)",
                 [](In x, const Shape& shape, Maybe weight, Maybe bias, double eps) {
                   return layer_norm(x, shape, weight, bias, {eps});
                 });
  table.function("rms_norm(input, normalized_shape, weight=None, eps=None)",
                 [](In x, const Shape& shape, Maybe weight, std::optional<double> eps) {
                   return rms_norm(x, shape, weight, {eps});
                 });
  table.function("group_norm(input, num_groups, weight=None, bias=None, eps=1e-05)",
                 [](In x, int64_t groups, Maybe weight, Maybe bias, double eps) {
                   return group_norm(x, groups, weight, bias, {eps});
                 });
}

}  // namespace

void bind_normalization(const Table& table) {
  const Table nn = table.submodule("_functional");
  bind_stateless_norms(table);
  bind_stateless_norms(nn);
  nn.function(
      "batch_norm(input, running_mean, running_var, weight=None, bias=None, training=False, "
      "momentum=0.1, eps=1e-05)",
      [](In x, Maybe mean, Maybe variance, Maybe weight, Maybe bias, bool training, double momentum,
         double eps) {
        return batch_norm(x, mean, variance, weight, bias, {training, momentum, eps});
      });
  nn.function(
      "instance_norm(input, running_mean=None, running_var=None, weight=None, bias=None, "
      "use_input_stats=True, momentum=0.1, eps=1e-05)",
      [](In x, Maybe mean, Maybe variance, Maybe weight, Maybe bias, bool use_input_stats,
         double momentum, double eps) {
        return instance_norm(x, mean, variance, weight, bias, {use_input_stats, momentum, eps});
      });
  nn.function(
      "scaled_dot_product_attention(query, key, value, attn_mask=None, dropout_p=0.0, "
      "is_causal=False, *, scale=None, enable_gqa=False)",
      long_running([](In query, In key, In value, Maybe mask, double dropout_p, bool is_causal,
                      std::optional<double> scale, bool enable_gqa) {
        return scaled_dot_product_attention(query, key, value,
                                            {mask, dropout_p, is_causal, scale, enable_gqa});
      }));
}

}  // namespace retape::python
