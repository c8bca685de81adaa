#include "accumulator.h"

#include "node_hooks.h"
#include "retape/autograd/grad_mode.h"
#include "retape/autograd/history.h"
#include "retape/autograd/thread_state.h"
#include "retape/core/annex.h"
#include "retape/core/layout.h"
#include "retape/core/make.h"

namespace retape::detail {

Accumulator::Accumulator(const Tensor& tensor, bool is_leaf)
    : Node(accumulator_sequence),
      leaf_(is_leaf ? &tensor.impl() : nullptr),
      strides_(is_dense(tensor) ? tensor.stride() : contiguous_strides(tensor.shape())) {
  outputs.emplace_back(tensor);
}

TensorList Accumulator::backward(std::span<Tensor> grads, std::span<const bool> /*wanted*/,
                                 PendingGrad /*pending*/) {
  const ThreadState& thread = look_up_thread();
  RETAPE_CHECK(!is_batched(grads[0]), AutogradError,
               "backward: under vmap each sample has its own gradient, and grad() can hold only "
               "one; use func::grad, or call backward on what vmap returns");
  // Forward mode must see the sum itself, to give it a tangent.
  const bool is_one_op = thread.interceptor && thread.transforms.dual_levels == 0;
  const bool added = is_one_op ? accumulate_as_op(*this, grads[0]) : add(grads[0]);
  if (added && hooks) {
    Tensor self = leaf();
    NodeHooks::of(*this).run(NodeHooks::Stage::after_accumulation, {&self, 1});
  }
  return {};
}

bool Accumulator::add(const Tensor& grad) {
  // Destroyed after the lock is released, because its deleter may be the program's own code.
  Tensor replaced;
  const std::lock_guard lock(mutex_);
  if (frozen_) return false;
  if (leaf_ && is_recording_kernels()) record_grad_use(*leaf_, kernels::Access::update);
  if (!grad_.defined()) {
    grad_ = own_copy(grad);
  } else if (is_grad_enabled() || grad_.requires_grad() || !leaf_) {
    replaced = std::exchange(grad_, grad_.add(grad));
  } else {
    grad_.add_(grad);
  }
  return true;
}

Tensor accumulate_into(autograd::Node& accumulator, const Tensor& grad) {
  auto& self = static_cast<Accumulator&>(accumulator);
  return self.add(grad) ? self.grad() : Tensor();
}

// The gradient is laid out as its leaf is, so that an optimiser can walk the two in step.
Tensor Accumulator::own_copy(const Tensor& grad) const {
  if (!is_grad_enabled() && is_unshared(grad) &&
      same_strides(grad.shape(), grad.stride(), strides_)) {
    // The strides differ only where they do not matter, so the rest of the layout stays true.
    Tensor adopted = alias(grad);
    adopted.impl().strides = strides_;
    adopted.impl().is_number = false;
    return adopted;
  }
  return make_strided(grad.shape(), strides_, grad.dtype(), grad.device()).copy_(grad);
}

// A gradient computed under create_graph refers back to this node, so it is dropped here to break
// the reference cycle.
void Accumulator::disown() noexcept {
  Tensor dropped;
  const std::lock_guard lock(mutex_);
  frozen_ = true;
  leaf_ = nullptr;
  std::swap(grad_, dropped);
}

Tensor Accumulator::leaf() {
  const std::lock_guard lock(mutex_);
  return Tensor(Ref<TensorImpl>::share(leaf_));
}

void Accumulator::reshape(const Shape& shape) {
  set_grad({});
  outputs[0] = {shape, outputs[0].dtype(), outputs[0].device()};
  strides_ = contiguous_strides(shape);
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
