#include "op_node.h"

#include "hidden_interceptors.h"
#include "retape/autograd/history.h"
#include "retape/autograd/thread_state.h"
#include "retape/ops/interceptor.h"

namespace retape::detail {
namespace {

bool any_sees_inside_backward(const Interceptor* next) {
  while (next && !next->sees_inside_backward()) next = next->outer();
  return next != nullptr;
}

/// Hands a backward to each interceptor in turn, from `first`, and then runs it.
TensorList intercept_backward(Interceptor* first, const OpInfo& info, const void* op,
                              const Context& context) {
  if (Interceptor* next = thread_state.interceptor) {
    const Override next_in_line(thread_state.interceptor, next->outer());
    return next->backward(info, context,
                          [&] { return intercept_backward(first, info, op, context); });
  }
  const InsideBackward shown(first);
  return info.backward(op, context);
}

}  // namespace

Ref<OpNode> OpNode::record(const OpInfo& info, const void* op, Inputs inputs, bool in_place,
                           Interceptor* intercepted_by) {
  void* block = allocate(sizeof(OpNode) + info.size);
  auto node = Ref<OpNode>::adopt(new (block) OpNode(info, ++thread_state.nodes_made));
  info.copy(op, node->attributes());
  node->has_attributes_ = true;
  for (const Tensor& input : inputs) {
    node->edges.emplace_back(input.defined() ? edge_of(input) : Edge());
  }
  if (info.save) {
    Saver saver(*node, inputs, in_place, intercepted_by);
    info.save(node->attributes(), saver);
  }
  return node;
}

void OpNode::set_results(std::span<const Tensor> results) {
  uint32_t to_save = results_to_save_;
  const int64_t with_gradients = std::ssize(results) - info_.statistics;
  for (const Tensor& result : results) {
    if ((to_save & 1U) != 0) {
      const bool linked = outputs.size() < with_gradients && is_inexact(result.dtype());
      keep(result_slot(outputs.size()), linked ? Kind::linked : Kind::constant, result);
    }
    to_save >>= 1U;
    outputs.emplace_back(result);
  }
}

TensorList OpNode::backward(std::span<Tensor> grads, std::span<const bool> wanted,
                            PendingGrad pending) {
  RETAPE_CHECK(info_.backward, AutogradError,
               "{}: this op has no derivative; detach its inputs to treat it as a constant",
               name());
  const ThreadState& thread = thread_state;
  RETAPE_CHECK(!info_.once_differentiable || !thread.grad_enabled, AutogradError,
               "{}: this op is differentiable only once, so its backward cannot run under "
               "create_graph; write that backward in differentiable ops",
               name());
  Interceptor* const first = thread.interceptor;
  const Context context(*this, grads, wanted, pending, any_sees_inside_backward(first));
  if (!first) [[likely]] {
    return info_.backward(attributes(), context);
  }
  return intercept_backward(first, info_, attributes(), context);
}

void OpNode::release_saved() noexcept {
  for (Kept& kept : kept_) kept.saved.release();
  if (extras_) extras_->handles.clear();
}

void OpNode::destroy() noexcept {
  const size_t bytes = sizeof(OpNode) + info_.size;
  if (has_attributes_) info_.destroy(attributes());
  this->~OpNode();
  deallocate(this, bytes);
}

int64_t OpNode::find(int64_t slot) const {
  for (int64_t i = 0; i < kept_.size(); ++i) {
    if (kept_[i].slot == slot) return i;
  }
  return -1;
}

}  // namespace retape::detail
