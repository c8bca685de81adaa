// PyTorch's deprecated size_average and reduce are left out, so what follows them needs a keyword.

#include "table.h"

namespace retape::python {
namespace {

using Name = std::string_view;
using Weight = const MaybeTensor&;

Reduction reduction_named(Name name) {
  return static_cast<Reduction>(
      position_of("reduction", name, {"none", "mean", "sum", "batchmean"}));
}

}  // namespace

void bind_losses(const Table& table) {
  const Table nn = table.submodule("_functional");
  nn.function(
      "cross_entropy(input, target, weight=None, *, ignore_index=-100, reduction='mean', "
      "label_smoothing=0.0)",
      [](In x, In target, Weight weight, int64_t ignored, Name reduction, double smoothing) {
        return cross_entropy(x, target, {weight, ignored, reduction_named(reduction), smoothing});
      });
  nn.function("nll_loss(input, target, weight=None, *, ignore_index=-100, reduction='mean')",
              [](In x, In target, Weight weight, int64_t ignored, Name reduction) {
                return nll_loss(x, target, {weight, ignored, reduction_named(reduction)});
              });
  nn.function("mse_loss(input, target, *, reduction='mean', weight=None)",
              [](In x, In target, Name reduction, Weight weight) {
                return mse_loss(x, target, {reduction_named(reduction), weight});
              });
  nn.function("l1_loss(input, target, *, reduction='mean', weight=None)",
              [](In x, In target, Name reduction, Weight weight) {
                return l1_loss(x, target, {reduction_named(reduction), weight});
              });
  nn.function("smooth_l1_loss(input, target, *, reduction='mean', beta=1.0)",
              [](In x, In target, Name reduction, double beta) {
                return smooth_l1_loss(x, target, {reduction_named(reduction), beta});
              });
  nn.function("huber_loss(input, target, reduction='mean', delta=1.0, weight=None)",
              [](In x, In target, Name reduction, double delta, Weight weight) {
                return huber_loss(x, target, {reduction_named(reduction), delta, weight});
              });
  nn.function("binary_cross_entropy(input, target, weight=None, *, reduction='mean')",
              [](In x, In target, Weight weight, Name reduction) {
                return binary_cross_entropy(x, target, {weight, reduction_named(reduction)});
              });
  nn.function(
      "binary_cross_entropy_with_logits(input, target, weight=None, *, reduction='mean', "
      "pos_weight=None)",
      [](In x, In target, Weight weight, Name reduction, Weight pos_weight) {
        return binary_cross_entropy_with_logits(x, target,
                                                {weight, reduction_named(reduction), pos_weight});
      });
  nn.function("kl_div(input, target, *, reduction='mean', log_target=False)",
              [](In x, In target, Name reduction, bool log_target) {
                return kl_div(x, target, {reduction_named(reduction), log_target});
              });
}

}  // namespace retape::python
