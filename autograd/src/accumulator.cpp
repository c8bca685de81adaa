#include "accumulator.h"

#include "retape/autograd/grad_mode.h"
#include "retape/core/layout.h"
#include "retape/core/make.h"

namespace retape::detail {

Accumulator::Accumulator(const Tensor& leaf)
    : Node(accumulator_sequence),
      strides_(is_dense(leaf) ? leaf.stride() : contiguous_strides(leaf.shape())) {
  outputs.emplace_back(leaf);
}

TensorList Accumulator::backward(std::span<Tensor> grads, std::span<const bool> /*wanted*/) {
  const std::lock_guard lock(mutex_);
  if (frozen_) return {};
  if (!grad_.defined()) {
    grad_ = own_copy(grads[0]);
  } else if (is_grad_enabled() || grad_.requires_grad()) {
    grad_ = grad_.add(grads[0]);
  } else {
    grad_.add_(grads[0]);
  }
  return {};
}

// The gradient is laid out as its leaf is, so that an optimiser can walk the two in step.
Tensor Accumulator::own_copy(const Tensor& grad) const {
  if (!is_grad_enabled() && is_unshared(grad) &&
      same_strides(grad.shape(), grad.stride(), strides_)) {
    return alias(grad, grad.shape(), strides_, grad.storage_offset());
  }
  return make_strided(grad.shape(), strides_, grad.dtype(), grad.device()).copy_(grad);
}

// A gradient made under create_graph leads back to this node; dropping it breaks that cycle.
void Accumulator::disown() noexcept {
  set_frozen(true);
  set_grad({});
}

Tensor Accumulator::grad() {
  const std::lock_guard lock(mutex_);
  return grad_;
}

void Accumulator::set_grad(Tensor grad) {
  const std::lock_guard lock(mutex_);
  std::swap(grad_, grad);
}

void Accumulator::set_frozen(bool frozen) {
  const std::lock_guard lock(mutex_);
  frozen_ = frozen;
}

}  // namespace retape::detail
