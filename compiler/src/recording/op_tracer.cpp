#include "recording/op_tracer.h"

#include <algorithm>

#include "program/opaque.h"
#include "retape/autograd/grad_mode.h"
#include "retape/autograd/thread_state.h"
#include "retape/core/layout.h"

namespace retape::compiler {
namespace {

using Phase = Tracer::Phase;

Storage& storage_of(const Tensor& tensor) { return *tensor.impl().storage; }

bool is_storage_of(const Storage& storage, Inputs others) {
  for (const Tensor& other : others) {
    if (other.defined() && &storage_of(other) == &storage) return true;
  }
  return false;
}

}  // namespace

TensorList OpTracer::forward(const OpCall& call) {
  for (const Tensor& input : call.inputs) {
    if (input.defined() && !tracer_.is_made(storage_of(input))) reached_.add(input.impl());
  }
  const bool is_opaque = raw_ops_.contains(&call.op) && tracer_.refusal.empty();
  TensorList results =
      is_opaque ? opaque_forward(call)
                : run_watched(call.op, call.inputs, [&] { return call.run(call.inputs); });
  for (const Tensor& result : results) {
    if (!tracer_.is_made(storage_of(result))) reached_.add_made(result.impl());
  }
  return results;
}

TensorList OpTracer::backward(const OpInfo& op, const Context& context,
                              FunctionRef<TensorList()> run) {
  // Eagerly it runs after the call, and reads whatever has changed by then.
  if (tracer_.phase == Phase::sweep && !detail::is_built_in(op)) {
    tracer_.refuse(fmt::format(
        "returns tensors that require grad through the custom op {}; run the backward inside the "
        "function, and detach the results",
        op.name));
    return {};
  }
  const auto forward = forward_steps_.find(&context.node());
  // A later node may have the address of one that has been freed.
  if (forward == forward_steps_.end() || !tracer_.refusal.empty() ||
      tracer_.program.steps[forward->second].opaque->op != &op) {
    return run_watched(op, InputList(), run);
  }
  return opaque_backward(forward->second, context, run);
}

// Inside an op no handle is seen, so nothing would tell when a tensor that it captures is replaced.
bool OpTracer::has_reached_unwatched(size_t first_buffer, Inputs inputs) const {
  for (size_t i = first_buffer; i < tracer_.program.buffers.size(); ++i) {
    if (tracer_.program.buffers[i].role != Buffer::Role::input) continue;
    Storage& storage = *tracer_.storage_of_buffer[i];
    if (tracer_.known(storage).tensor < 0 && !reached_.shows(storage) &&
        !is_storage_of(storage, inputs))
      return true;
  }
  return false;
}

TensorList OpTracer::run_watched(const OpInfo& op, Inputs inputs, FunctionRef<TensorList()> run) {
  const int accesses = tracer_.raw_accesses();
  const size_t buffers = tracer_.program.buffers.size();
  TensorList results = run();
  const bool is_raw = tracer_.raw_accesses() != accesses || has_reached_unwatched(buffers, inputs);
  if (is_raw && !detail::is_built_in(op)) has_learnt_ |= raw_ops_.insert(&op).second;
  return results;
}

TensorList OpTracer::run_unseen(FunctionRef<TensorList()> run) {
  const detail::Override unseen(tracer_.phase, Phase::opaque);
  TensorList results;
  tracer_.run_fallible([&] { results = run(); });
  return results;
}

Operand OpTracer::locate_result(const Tensor& result, bool is_written) {
  if (is_written && !detail::is_writable(result)) {
    tracer_.refuse("has a custom op whose result is expanded or read-only");
  }
  // Memory that the op has borrowed is as good as any, since a replay copies it.
  tracer_.known(storage_of(result)).is_written |= is_written;
  return tracer_.locate(result, is_written ? Access::update : Access::read);
}

TensorList OpTracer::opaque_forward(const OpCall& call) {
  if (call.op.size > 0 && !(call.op.can_run_later && call.op.can_run_later(call.attributes))) {
    tracer_.refuse(fmt::format(
        "calls {}, which works on raw memory and holds values that may not outlive the call; make "
        "the op outside the function with rt::custom_op",
        call.op.name));
    return call.run(call.inputs);
  }
  auto opaque = std::make_shared<OpaqueCall>(OpaqueCall{.op = &call.op,
                                                        .forward = forward_count_++,
                                                        .in_place = call.in_place,
                                                        .records = is_grad_enabled()});
  opaque->keep(call.attributes);
  Step step{.opaque = opaque};
  std::vector<uint64_t> versions;
  for (const Tensor& input : call.inputs) {
    opaque->inputs.push_back({input.defined(), input.defined() && input.requires_grad()});
    // It may write to any of them through a pointer.
    if (input.defined()) step.operands.push_back(tracer_.locate(input, Access::update));
    versions.push_back(input.defined() ? storage_of(input).version() : 0);
  }

  TensorList results = run_unseen([&] { return call.run(call.inputs); });
  for (int64_t i = 0; i < call.inputs.size(); ++i) {
    if (opaque->inputs[i].requires_grad && opaque->records &&
        storage_of(call.inputs[i]).version() != versions[i]) {
      tracer_.refuse(
          "has a custom op that works on raw memory and writes to an input that requires grad");
    }
  }
  for (const Tensor& result : results) {
    opaque->results.push_back({true, false});
    const bool is_new =
        tracer_.is_made(storage_of(result)) && !is_storage_of(storage_of(result), call.inputs);
    step.operands.push_back(locate_result(result, is_new));
  }
  tracer_.add(std::move(step));
  for (const Tensor& result : results) {
    if (result.grad_fn()) forward_steps_[result.grad_fn()] = tracer_.program.steps.size() - 1;
  }
  return results;
}

TensorList OpTracer::opaque_backward(size_t forward_step, const Context& context,
                                     FunctionRef<TensorList()> run) {
  if (is_grad_enabled()) {
    tracer_.refuse("takes a second derivative of a custom op that works on raw memory");
    return run();
  }
  const Step forward = tracer_.program.steps[forward_step];
  auto opaque = std::make_shared<OpaqueCall>(OpaqueCall{
      .op = forward.opaque->op, .forward = forward.opaque->forward, .is_backward = true});
  Step step{.opaque = opaque};
  for (int64_t k = 0; k < context.output_count(); ++k) {
    opaque->inputs.push_back({context.has_grad(k), false});
    if (context.has_grad(k)) step.operands.push_back(tracer_.locate(context.grad(k), Access::read));
  }
  const int older_buffers = static_cast<int>(tracer_.program.buffers.size());

  TensorList grads = run_unseen(run);
  if (context.wants(0) && (grads.empty() || !grads[0].defined())) {
    tracer_.refuse("has a custom op that works on raw memory and may add to a pending gradient");
  }
  for (int64_t i = 0; i < grads.size(); ++i) {
    const bool is_present = grads[i].defined() && context.wants(i);
    opaque->results.push_back({is_present, context.wants(i)});
    if (!is_present) continue;
    // What a backward passes on may be a gradient that it has changed in place, or a saved tensor.
    const Tracer::Known& storage = tracer_.known(storage_of(grads[i]));
    const bool is_new = storage.is_made && (storage.buffer < 0 || storage.buffer >= older_buffers);
    const bool is_given = std::ranges::count(step.operands, storage.buffer, &Operand::buffer) > 0;
    if (!is_new && !is_given)
      tracer_.refuse(
          "has a custom op that works on raw memory and returns a saved tensor as a gradient");
    step.operands.push_back(locate_result(grads[i], is_new || detail::is_writable(grads[i])));
  }
  for (Operand kept : forward.operands) {
    kept.access = Access::read;
    step.operands.push_back(kept);
  }
  tracer_.add(std::move(step));
  return grads;
}

}  // namespace retape::compiler
