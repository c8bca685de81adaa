// PyTorch's deprecated size_average and reduce are left out, so what follows them needs a keyword.

#include "table.h"

namespace retape::python {

template <>
const Choices choices<Reduction> = {"reduction", {"none", "mean", "sum", "batchmean"}};

void bind_losses(const Table& table) {
  const Table nn = table.submodule("_functional");
  nn.function("cross_entropy(input, target, weight, *, ignore_index, reduction, label_smoothing)",
              cross_entropy);
  nn.function("nll_loss(input, target, weight, *, ignore_index, reduction)", nll_loss);
  nn.function("mse_loss(input, target, *, reduction, weight)", mse_loss);
  nn.function("l1_loss(input, target, *, reduction, weight)", l1_loss);
  nn.function("smooth_l1_loss(input, target, *, reduction, beta)", smooth_l1_loss);
  nn.function("huber_loss(input, target, reduction, delta, weight)", huber_loss);
  nn.function("binary_cross_entropy(input, target, weight, *, reduction)", binary_cross_entropy);
  nn.function("binary_cross_entropy_with_logits(input, target, weight, *, reduction, pos_weight)",
              binary_cross_entropy_with_logits);
  nn.function("kl_div(input, target, *, reduction, log_target)", kl_div);
}

}  // namespace retape::python
