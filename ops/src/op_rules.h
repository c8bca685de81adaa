#pragma once

#include "overlap.h"
#include "retape/autograd/history.h"
#include "retape/core/layout.h"
#include "retape/core/make.h"
#include "retape/ops/interceptor.h"
#include "retape/ops/op.h"

// What holds for the inputs and results of every op.

namespace retape::detail {

/// Checks what all ops ask of their inputs, and tells whether one of them requires grad.
[[gnu::always_inline]] inline bool check_inputs(const OpInfo& info, Inputs inputs) {
  bool any_requires_grad = false;
  const TensorImpl* first = nullptr;
  for (int64_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].defined()) {
      // A program's own op decides for itself what an absent input means.
      const bool is_optional = i < 32 && ((info.optional_inputs >> i) & 1U) != 0;
      RETAPE_CHECK(is_optional || !is_built_in(info), ValueError,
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

inline void check_writable(const char* op, const TensorImpl& target) {
  RETAPE_CHECK(!target.storage->is_read_only(), ValueError,
               "{}_: the tensor borrows read-only memory; clone it first", op);
  RETAPE_CHECK(!target.storage->is_inference() || Storage::is_inference_mode(), AutogradError,
               "{}_: a tensor that was made in inference mode cannot be changed outside it; clone "
               "it first",
               op);
  RETAPE_CHECK(target.contiguous || !overlaps_itself(target.shape, target.strides), ShapeError,
               "{}_: the tensor is expanded or unfolded (shape {}, strides {}), so several of its "
               "elements share one cell; clone it first",
               op, target.shape, target.strides);
}

/// A view made under NoGrad does not require grad itself, but writing to it changes its root, which
/// may.
inline bool root_requires_grad(const TensorImpl& target) {
  return target.history.root && target.history.root->history.requires_grad;
}

/// Replaces a result by a new handle to the same elements if it is shared or has a history. A
/// forward may return one of its inputs, or a view that it made, and their histories must not be
/// overwritten.
inline void make_fresh(const OpInfo& info, Tensor& result) {
  RETAPE_CHECK(result.defined(), ValueError, "{}: its forward returned an undefined tensor",
               info.name);
  const TensorImpl& impl = result.impl();
  if (impl.use_count() > 1 || impl.history.root || impl.history.node) result = alias(result);
}

/// Guards a result that shares an input's storage although the op is not a view op. Recorded writes
/// to the result are refused, because the input's history could not follow them. Using the result
/// after a recorded write to the input is refused too.
inline void guard_if_aliased(const Tensor& result, Inputs inputs) {
  const Storage* storage = result.impl().storage.get();
  if (storage->use_count() == 1) [[likely]] {
    return;
  }
  for (const Tensor& input : inputs) {
    if (input.defined() && input.impl().storage.get() == storage) {
      mark_view(result, input, true);
      result.impl().history.untracked = true;
    }
  }
}

/// Runs and records an op whose forward takes a ForwardContext.
TensorList dispatch_with_context(const OpInfo& info, const void* op, Inputs inputs);

}  // namespace retape::detail
