#include "vmap/custom_ops.h"

#include <algorithm>

#include "retape/tensor.h"
#include "vmap/batching.h"
#include "vmap/crossing.h"

namespace retape::transforms {
namespace {

uint64_t version_of(const Tensor& x) { return x.defined() ? x.impl().storage->version() : 0; }

}  // namespace

VmapLevel* innermost_batching(Level& first, Inputs tensors) {
  uint64_t serial = 0;
  for (const Tensor& x : tensors) {
    if (detail::is_batched(x)) serial = std::max(serial, Notes::of(x)->batched_by);
  }
  Level* level = serial > 0 ? &first : nullptr;
  while (level && level->serial() != serial) level = level->enclosing();
  return static_cast<VmapLevel*>(level);
}

TensorList run_custom_op(VmapLevel& level, const OpCall& call) {
  const Crossing crossing{level.serial()};
  const Override in_custom_op(level.is_in_custom_op, true);
  TensorList inputs;
  detail::SmallVector<uint64_t, 4> versions;
  for (const Tensor& x : call.inputs) {
    // A shared input that requires grad gets samples too, since each has its own gradient of it.
    const bool has_samples = level.batches(x) || (call.in_place && inputs.empty()) ||
                             (x.defined() && x.requires_grad() && is_grad_enabled());
    inputs.push_back(has_samples ? retape::call(Leave{crossing}, x) : x);
    versions.push_back(version_of(inputs.back()));
  }
  const BatchContext batch(level.size(), call.inputs, inputs, call.in_place);
  TensorList results = run_batched(level, call, batch);

  for (int64_t i = 0; i < inputs.size(); ++i) {
    if (version_of(inputs[i]) == versions[i]) continue;
    RETAPE_CHECK(batch.is_batched(i), ValueError,
                 "vmap: {} has written to its input {}, which all samples share; batch that input",
                 call.op.name, i);
    call.inputs[i].copy_(retape::call(Enter{crossing}, inputs[i]));
  }
  if (call.in_place) return call.inputs[0];
  for (Tensor& result : results) {
    RETAPE_CHECK(result.defined() && result.dim() > 0 && result.size(0) == level.size(), ShapeError,
                 "{}: its batching rule must give results with the {} samples along dim 0, got {}",
                 call.op.name, level.size(),
                 result.defined() ? fmt::format("shape {}", result.shape()) : "none");
    result = retape::call(Enter{crossing}, result);
  }
  return results;
}

TensorList run_custom_backward(Level& first, const OpInfo& op, const Context& context,
                               FunctionRef<TensorList()> run) {
  // These handles also keep the first try from writing to the gradients.
  TensorList grads;
  for (int64_t k = 0; k < context.output_count(); ++k) {
    grads.push_back(context.has_grad(k) ? context.grad(k) : Tensor());
  }
  VmapLevel* level = innermost_batching(first, InputList().add_all(grads));
  if (!level) return run();
  if (!op.once_differentiable) {
    const int64_t refusals = detail::Storage::refused_reads();
    try {
      return run();
    } catch (...) {
      if (detail::Storage::refused_reads() == refusals) throw;
    }
  }

  const SeenFrom again(&first);
  const Crossing crossing{level->serial()};
  for (Tensor& grad : grads) {
    if (grad.defined()) grad = call(Leave{crossing}, grad);
  }
  detail::SmallVector<bool, 4> wanted;
  for (int64_t i = 0; i < context.input_count(); ++i) wanted.push_back(context.wants(i));
  auto& node = const_cast<autograd::Node&>(context.node());
  TensorList results = stack_over_samples(*level, op, [&](int64_t sample) {
    TensorList own;
    for (const Tensor& grad : grads) own.push_back(grad.defined() ? grad.select(0, sample) : grad);
    return node.backward(own, wanted, [] { return Tensor(); });
  });
  for (Tensor& result : results) {
    if (result.defined()) result = call(Enter{crossing}, result);
  }
  return results;
}

}  // namespace retape::transforms
