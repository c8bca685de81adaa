#include "gradients.h"

#include <unordered_set>

#include "retape/ops/creation.h"
#include "retape/ops/shaping.h"
#include "retape/ops/shrunk_norm.h"

namespace retape::detail {

std::vector<Tensor> gradients_of(const std::vector<Tensor>& parameters) {
  std::vector<Tensor> grads;
  std::unordered_set<const void*> seen;
  for (const Tensor& parameter : parameters) {
    Tensor grad = parameter.grad();
    if (grad.defined() && seen.insert(&grad.impl()).second) grads.push_back(std::move(grad));
  }
  return grads;
}

Tensor total_norm(const std::vector<Tensor>& tensors, double order, double shrinkage) {
  std::vector<Tensor> norms;
  for (const Tensor& tensor : tensors) {
    if (tensor.numel() == 0) continue;
    norms.push_back(shrunk_norm(tensor, shrinkage, order).to(tensors[0].device()));
  }
  return norms.empty() ? zeros({}) : stack(norms).norm(order);
}

}  // namespace retape::detail
