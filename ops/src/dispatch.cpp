// The generic path that every op takes.

#include "hidden_interceptors.h"
#include "op_node.h"
#include "op_rules.h"
#include "retape/autograd/thread_state.h"
#include "retape/ops/interceptor.h"

namespace retape::detail {
namespace {

using autograd::Node;

// The innermost interceptor that wants to see the composition whole gets the call. The other
// interceptors still see the ops that it is made of.
TensorList intercept_composition(ThreadState& thread, const OpCall& call) {
  Interceptor* whole = thread.interceptor;
  while (whole && !whole->sees_whole(call.op)) whole = whole->outer();
  if (!whole) return call.op.compose(call.attributes, call.inputs);
  const HiddenInterceptors hidden([&](const Interceptor& each) { return &each == whole; });
  return whole->forward(call);
}

TensorList intercept(ThreadState& thread, const OpCall& call) {
  if (call.op.compose && !call.in_place) return intercept_composition(thread, call);
  Interceptor& interceptor = *thread.interceptor;
  const Override next_in_line(thread.interceptor, interceptor.outer());
  return interceptor.forward(call);
}

TensorList run_unrecorded(ThreadState& thread, const OpInfo& info, const void* op, Inputs inputs) {
  const Override no_grad(thread.grad_enabled, false);
  return info.forward(op, inputs);
}

[[gnu::noinline]] void record(const OpInfo& info, const void* op, Inputs inputs,
                              TensorList& results) {
  const int64_t with_gradients = results.size() - info.statistics;
  Ref<OpNode> node;
  for (int64_t k = 0; k < with_gradients; ++k) {
    if (!is_inexact(results[k].dtype())) continue;
    if (!info.returns_views) guard_if_aliased(results[k], inputs);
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

[[gnu::always_inline]] inline TensorList run_and_record(ThreadState& thread, const OpInfo& info,
                                                        const void* op, Inputs inputs,
                                                        const auto& forward) {
  const bool records = check_inputs(info, inputs) && thread.grad_enabled && !info.gives_constants;
  TensorList results = forward();
  for (Tensor& result : results) make_fresh(info, result);
  if (records) record(info, op, inputs, results);
  if (info.returns_views) {
    for (const Tensor& view : results) mark_view(view, inputs[0], thread.grad_enabled);
  }
  return results;
}

[[gnu::always_inline]] inline void update_and_record(ThreadState& thread, const OpCall& call,
                                                     const auto& update) {
  const auto& [info, op, inputs, in_place, intercepted_by] = call;
  RETAPE_CHECK(info.update, ValueError, "{}: this op has no in-place form", info.name);
  const bool any_requires_grad = check_inputs(info, inputs);
  const Tensor& target = inputs[0];
  check_writable(info.name, target.impl());

  Ref<OpNode> node;
  if (thread.grad_enabled && is_inexact(target.dtype()) &&
      (any_requires_grad || root_requires_grad(target.impl()))) {
    check_recordable_write(info.name, target);
    node = OpNode::record(info, op, inputs, true, intercepted_by);
  }
  update();
  target.impl().storage->note_write(info.name);
  if (node) {
    node->set_results({&target, 1});
    rebase(target, {Ref<Node>::adopt(node.leak())});
  }
}

}  // namespace

TensorList dispatch(const OpInfo& info, const void* op, Inputs inputs) {
  ThreadState& thread = look_up_thread();
  if (thread.interceptor) [[unlikely]] {
    return intercept(thread, {info, op, inputs, false});
  }
  if (!info.forward) [[unlikely]] {
    return info.compose ? info.compose(op, inputs) : dispatch_with_context(info, op, inputs);
  }
  return run_and_record(thread, info, op, inputs,
                        [&] { return run_unrecorded(thread, info, op, inputs); });
}

void dispatch_in_place(const OpInfo& info, const void* op, Inputs inputs,
                       Interceptor* intercepted_by) {
  ThreadState& thread = look_up_thread();
  if (thread.interceptor) [[unlikely]] {
    intercept(thread,
              {info, op, inputs, true, intercepted_by ? intercepted_by : thread.interceptor});
    return;
  }
  update_and_record(thread, {info, op, inputs, true, intercepted_by}, [&] {
    const Override no_grad(thread.grad_enabled, false);
    info.update(op, inputs);
  });
}

TensorList dispatch_through(const OpCall& call, FunctionRef<TensorList()> work) {
  ThreadState& thread = look_up_thread();
  if (!call.in_place) return run_and_record(thread, call.op, call.attributes, call.inputs, work);
  update_and_record(thread, call, work);
  return call.inputs[0];
}

}  // namespace retape::detail
