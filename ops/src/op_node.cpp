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
  const size_t offset = attributes_offset(info);
  auto* block = static_cast<std::byte*>(allocate(offset + info.size));
  try {
    if (info.size > 0) info.copy(op, block + offset);
  } catch (...) {
    deallocate(block, offset + info.size);
    throw;
  }
  auto node = Ref<OpNode>::adopt(new (block) OpNode(info, ++thread_state.nodes_made));
  if (can_keep(info)) new (block + sizeof(OpNode)) Keeps;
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
  uint32_t to_save = info_.save ? keeps().results_to_save : 0;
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
  const ThreadState& thread = look_up_thread();
  RETAPE_CHECK(!info_.once_differentiable || !thread.grad_enabled, AutogradError,
               "{}: this op is differentiable only once, so its backward cannot run under "
               "create_graph; write that backward in differentiable ops",
               name());
  Interceptor* const first = thread.interceptor;
  const Context context(*this, grads, wanted, pending, thread.grad_enabled,
                        any_sees_inside_backward(first));
  if (!first) [[likely]] {
    return info_.backward(attributes(), context);
  }
  return intercept_backward(first, info_, attributes(), context);
}

void OpNode::release_saved() noexcept {
  if (!can_keep(info_)) return;
  for (Kept& kept : keeps().tensors) kept.saved.release();
  if (keeps().extras) keeps().extras->handles.clear();
}

void OpNode::destroy() noexcept {
  const size_t bytes = attributes_offset(info_) + info_.size;
  if (info_.size > 0) info_.destroy(attributes());
  if (can_keep(info_)) keeps().~Keeps();
  this->~OpNode();
  deallocate(this, bytes);
}

int64_t OpNode::find(int64_t slot) {
  const std::span<const Kept> all = kept();
  for (int64_t i = 0; i < std::ssize(all); ++i) {
    if (all[i].slot == slot) return i;
  }
  return -1;
}

}  // namespace retape::detail
