// The generic path that every op takes.

#include "op_node.h"
#include "overlap.h"
#include "retape/autograd/history.h"
#include "retape/autograd/thread_state.h"
#include "retape/core/layout.h"
#include "retape/ops/interceptor.h"

namespace retape::detail {
namespace {

using autograd::Node;

/// Checks what all ops ask of their inputs, and tells whether one of them requires grad.
[[gnu::always_inline]] inline bool check_inputs(const OpInfo& info, Inputs inputs) {
  bool any_requires_grad = false;
  const TensorImpl* first = nullptr;
  for (int64_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].defined()) {
      RETAPE_CHECK(i < 32 && ((info.optional_inputs >> i) & 1U) != 0, ValueError,
                   "{}: input {} is an undefined tensor", info.name, i);
      continue;
    }
    const TensorImpl& input = inputs[i].impl();
    if (!first) first = &input;
    RETAPE_CHECK(input.device == first->device || info.mixes_devices, DeviceError,
                 "{}: the operands are on {} and {}; move one of them with to()", info.name,
                 first->device, input.device);
    any_requires_grad = any_requires_grad || requires_grad(input);
  }
  return any_requires_grad;
}

TensorList intercept(ThreadState& thread, const OpCall& call) {
  Interceptor& interceptor = *thread.interceptor;
  const Override next_in_line(thread.interceptor, interceptor.outer());
  return interceptor.forward(call);
}

TensorList run_unrecorded(ThreadState& thread, const OpInfo& info, const void* op, Inputs inputs) {
  const Override no_grad(thread.grad_enabled, false);
  return info.forward(op, inputs);
}

// A forward may hand back an input, or a view that it made, and those have a history of their own.
void make_fresh(const OpInfo& info, Tensor& result) {
  RETAPE_CHECK(result.defined(), ValueError, "{}: its forward returned an undefined tensor",
               info.name);
  const TensorImpl& impl = result.impl();
  if (impl.use_count() > 1 || impl.history.root || impl.history.node) result = alias(result);
}

void record(const OpInfo& info, const void* op, Inputs inputs, TensorList& results) {
  const int64_t with_gradients = results.size() - info.statistics;
  Ref<OpNode> node;
  for (int64_t k = 0; k < with_gradients; ++k) {
    if (!is_inexact(results[k].dtype())) continue;
    if (!node) {
      node = OpNode::record(info, op, inputs, false);
      node->set_results(results);
    }
    // The last result takes over this function's reference, which spares two atomic operations.
    Ref<Node> owner =
        k + 1 == with_gradients ? Ref<Node>::adopt(node.leak()) : Ref<Node>::share(node.get());
    set_edge(results[k].impl(), {std::move(owner), static_cast<uint32_t>(k)});
  }
}

void check_writable(const OpInfo& info, const TensorImpl& target) {
  RETAPE_CHECK(!target.storage->is_read_only(), ValueError,
               "{}_: the tensor borrows read-only memory; clone it first", info.name);
  RETAPE_CHECK(target.contiguous || !overlaps_itself(target.shape, target.strides), ShapeError,
               "{}_: the tensor is expanded or unfolded (shape {}, strides {}), so several of its "
               "elements share one cell; clone it first",
               info.name, target.shape, target.strides);
}

// A view made under NoGrad requires no grad itself, yet writing to it changes a root that may.
bool root_requires_grad(const TensorImpl& target) {
  return target.history.root && target.history.root->history.requires_grad;
}

}  // namespace

TensorList dispatch(const OpInfo& info, const void* op, Inputs inputs) {
  ThreadState& thread = thread_state;
  if (thread.interceptor) [[unlikely]] {
    return intercept(thread, {info, op, inputs, false});
  }
  RETAPE_CHECK(info.forward, ValueError, "{}: this op only works in place", info.name);
  const bool records = check_inputs(info, inputs) && thread.grad_enabled;
  TensorList results = run_unrecorded(thread, info, op, inputs);
  for (Tensor& result : results) make_fresh(info, result);
  if (records) record(info, op, inputs, results);
  if (info.returns_views) {
    for (const Tensor& view : results) mark_view(view, inputs[0], thread.grad_enabled);
  }
  return results;
}

void dispatch_in_place(const OpInfo& info, const void* op, Inputs inputs) {
  ThreadState& thread = thread_state;
  if (thread.interceptor) [[unlikely]] {
    intercept(thread, {info, op, inputs, true});
    return;
  }
  RETAPE_CHECK(info.update, ValueError, "{}: this op has no in-place form", info.name);
  const bool any_requires_grad = check_inputs(info, inputs);
  const Tensor& target = inputs[0];
  check_writable(info, target.impl());

  Ref<OpNode> node;
  if (thread.grad_enabled && is_inexact(target.dtype()) &&
      (any_requires_grad || root_requires_grad(target.impl()))) {
    check_recordable_write(info.name, target);
    node = OpNode::record(info, op, inputs, true);
  }
  {
    const Override no_grad(thread.grad_enabled, false);
    info.update(op, inputs);
  }
  target.impl().storage->note_write(info.name);
  if (node) {
    node->set_results({&target, 1});
    rebase(target, {Ref<Node>::adopt(node.leak())});
  }
}

}  // namespace retape::detail
