#include "pointwise/evaluate.h"

#include "overlap.h"
#include "retape/core/layout.h"
#include "retape/core/make.h"
#include "retape/core/promotion.h"
#include "retape/kernels/pointwise.h"

namespace retape::detail {
namespace {

using pointwise::Result;

DType promoted_dtype(Inputs operands) {
  const DType first = operands[0].dtype();
  for (const Tensor& operand : operands) {
    if (operand.dtype() != first || operand.impl().is_number) return result_type(operands);
  }
  return first;
}

DType compute_dtype(const PointwiseSpec& spec, Inputs operands) {
  RETAPE_CHECK(operands.size() == spec.operands, ValueError, "{}: expected {} inputs, got {}",
               spec.name, spec.operands, operands.size());
  const DType dtype = promoted_dtype(operands.first(spec.operands - spec.parameters));
  RETAPE_CHECK((spec.domain & (1U << category(dtype))) != 0, DTypeError,
               "{}: it is not defined for {}; convert the operands with to()", spec.name, dtype);
  return spec.gives == Result::floating && !is_inexact(dtype) ? get_default_dtype() : dtype;
}

DType result_dtype(const PointwiseSpec& spec, DType computed) {
  if (spec.gives == Result::boolean) return bool_;
  return spec.gives == Result::real ? to_real(computed) : computed;
}

// A 0-d tensor on the CPU may join operands on any device.
Device common_device(const char* op, Inputs operands) {
  const Tensor* placed = nullptr;
  for (const Tensor& operand : operands) {
    if (operand.dim() == 0 && operand.device().is_cpu()) continue;
    if (!placed) placed = &operand;
    RETAPE_CHECK(operand.device() == placed->device(), DeviceError,
                 "{}: the operands are on {} and {}; move one of them with to()", op,
                 placed->device(), operand.device());
  }
  return placed ? placed->device() : Device();
}

Shape common_shape(const char* op, Inputs operands) {
  Shape shape = operands[0].shape();
  for (const Tensor& operand : operands.after(1)) {
    if (operand.dim() > 0) shape = broadcast_shapes(op, shape, operand.shape());
  }
  return shape;
}

Tensor allocate_result(const char* op, Inputs operands, DType dtype) {
  const Device device = common_device(op, operands);
  const Tensor& model = operands[operands[0].dim() > 0 ? 0 : operands.size() - 1];
  bool all_alike = model.is_contiguous() && model.device() == device;
  for (const Tensor& operand : operands) {
    all_alike = all_alike && (operand.dim() == 0 ||
                              (operand.is_contiguous() && operand.shape() == model.shape()));
  }
  if (all_alike) [[likely]] {
    return make_like(model, dtype);
  }
  const Shape shape = common_shape(op, operands);
  checked_numel(op, shape);
  return make_strided(shape, strides_like(shape, operands), dtype, device);
}

[[gnu::noinline]] void launch_any(kernels::PointwisePart part, DType dtype, const Tensor& result,
                                  Inputs operands) {
  const Tensor* tensors[kernels::Plan::max_operands];
  size_t count = 0;
  tensors[count++] = &result;
  for (const Tensor& operand : operands) tensors[count++] = &operand;
  kernels::map.on(result)(part, dtype, kernels::Plan(result.shape(), Inputs({tensors, count})));
}

[[gnu::always_inline]] inline void launch(kernels::PointwisePart part, DType dtype,
                                          const Tensor& result, Inputs operands) {
  if (result.numel() == 0) return;
  if (!kernels::Plan::are_alike(result, operands)) return launch_any(part, dtype, result, operands);
  kernels::map.on(result)(part, dtype, kernels::Plan(result, operands));
}

// Kernels compute narrow dtypes in wider ones, so an operand of another dtype must first be rounded
// or wrapped to the promoted dtype. The exception is a plain number in floating-point arithmetic,
// which keeps its extra digits.
bool needs_narrowing(const PointwiseSpec& spec, const Tensor& operand, DType dtype) {
  if (operand.dtype() == dtype || (element_size(dtype) >= 4 && dtype != complex64)) return false;
  return !(operand.impl().is_number && is_inexact(dtype) && spec.gives != Result::boolean);
}

void evaluate(const PointwiseSpec& spec, DType dtype, const Tensor& result, Inputs operands,
              bool in_place) {
  SmallVector<Tensor, kernels::Plan::max_operands> copies;
  InputList prepared;
  for (const Tensor& operand : operands) {
    const bool overlaps =
        in_place && !operand.is_same(result) && must_copy_before_write(spec.name, result, operand);
    if (needs_narrowing(spec, operand, dtype)) {
      prepared.add(copies.emplace_back(operand.to(dtype)));
    } else {
      prepared.add(overlaps ? copies.emplace_back(operand.clone()) : operand);
    }
  }
  launch({spec.function, 0}, dtype, result, prepared);
}

[[gnu::noinline]] Tensor forward_any(const PointwiseSpec& spec, Inputs operands) {
  const DType dtype = compute_dtype(spec, operands);
  Tensor result = allocate_result(spec.name, operands, result_dtype(spec, dtype));
  evaluate(spec, dtype, result, operands, false);
  return result;
}

/// The usual case, with nothing to promote, broadcast, lay out or refuse.
[[gnu::always_inline]] inline bool suits_fast_path(const PointwiseSpec& spec, Inputs operands) {
  if (operands.size() != spec.operands) return false;
  const TensorImpl& first = operands[0].impl();
  if (!is_floating_point(first.dtype) || (spec.domain & pointwise::floats) == 0) return false;
  if (!first.contiguous || first.is_number) return false;
  for (const Tensor& operand : operands.after(1)) {
    const TensorImpl& other = operand.impl();
    if (other.dtype != first.dtype || other.device != first.device || !other.contiguous ||
        other.shape != first.shape) {
      return false;
    }
  }
  return true;
}

/// Whether writing the first operand cannot change another.
bool have_separate_storage(Inputs operands) {
  const Storage& written = *operands[0].impl().storage;
  for (const Tensor& operand : operands.after(1)) {
    const Storage& read = *operand.impl().storage;
    if (&read == &written || read.is_borrowed()) return false;
  }
  return !written.is_borrowed();
}

Tensor fused_gradient(const PointwiseSpec& spec, const Context& context, int index,
                      Inputs arguments, bool may_reuse) {
  const Tensor& grad = arguments[0];
  DType dtype = promoted_dtype(arguments);
  // The gradient of a broadcast operand is a sum, whose terms must not be rounded to 16 bits.
  if (element_size(dtype) == 2 && context.shape(index) != grad.shape()) dtype = float32;
  const bool reuses = may_reuse && grad.dtype() == dtype && is_unshared(grad) && is_dense(grad);
  Tensor result = reuses ? grad : allocate_result(spec.name, arguments, dtype);
  launch({spec.function, 1 + index}, dtype, result, arguments);
  return result;
}

// Promotes the arguments first, so that every step of the derivative computes in the gradient's
// precision. That matters for steps such as log(2.5), which involve only plain numbers or integers.
Tensor composed_gradient(const PointwiseSpec& spec, int index, Inputs arguments) {
  if (arguments.size() == 1) return spec.composed[index](arguments);
  const DType dtype = promoted_dtype(arguments);
  TensorList promoted;
  for (const Tensor& argument : arguments) {
    promoted.push_back(argument.impl().is_number ? argument.to(widened(dtype)).clone()
                                                 : argument.to(dtype));
  }
  return spec.composed[index](InputList().add_all(promoted));
}

}  // namespace

[[gnu::flatten]] Tensor pointwise_forward(const PointwiseSpec& spec, Inputs operands) {
  if (spec.gives == Result::boolean || !suits_fast_path(spec, operands)) {
    return forward_any(spec, operands);
  }
  const DType dtype = operands[0].dtype();
  Tensor result = make_like(operands[0], dtype);
  if (result.numel() > 0) {
    kernels::map.on(result)({spec.function, 0}, dtype, kernels::Plan(result, operands));
  }
  return result;
}

void pointwise_update(const PointwiseSpec& spec, Inputs operands) {
  if (spec.gives != Result::boolean && suits_fast_path(spec, operands) &&
      have_separate_storage(operands)) {
    return launch({spec.function, 0}, operands[0].dtype(), operands[0], operands);
  }
  const DType dtype = compute_dtype(spec, operands);
  const Tensor& target = operands[0];
  RETAPE_CHECK(can_cast(result_dtype(spec, dtype), target.dtype()), DTypeError,
               "{0}_: a {1} result cannot be written to a tensor of {2}; use {0} instead",
               spec.name, result_dtype(spec, dtype), target.dtype());
  const Device device = common_device(spec.name, operands);
  RETAPE_CHECK(device == target.device(), DeviceError,
               "{}_: a result on {} cannot be written to a tensor on {}", spec.name, device,
               target.device());
  for (const Tensor& operand : operands.after(1)) {
    RETAPE_CHECK(broadcasts_to(operand.shape(), target.shape()), ShapeError,
                 "{}_: an operand of shape {} does not broadcast to the tensor's shape {}",
                 spec.name, operand.shape(), target.shape());
  }
  evaluate(spec, dtype, target, operands, true);
}

void pointwise_save(const PointwiseSpec& spec, Saver& saver) {
  unsigned reads = pointwise::nothing;
  for (int i = 0; i < spec.derivatives; ++i) {
    if (spec.reads[i] != pointwise::nothing && saver.wants(i)) reads |= spec.reads[i];
  }
  for (int i = 0; i < spec.operands; ++i) {
    if (((reads >> i) & 1U) != 0) saver.input(i);
  }
  if ((reads & pointwise::result) != 0) saver.output();
}

TensorList pointwise_backward(const PointwiseSpec& spec, const Context& context) {
  int last_wanted = spec.operands - 1;
  while (last_wanted > 0 && !context.wants(last_wanted)) --last_wanted;
  RETAPE_CHECK(last_wanted < spec.derivatives, AutogradError,
               "{}: it has no derivative in input {}; detach that input to treat it as a constant",
               spec.name, last_wanted);

  TensorList grads;
  for (int i = 0; i < spec.operands; ++i) {
    if (!context.wants(i)) {
      grads.emplace_back();
      continue;
    }
    const unsigned reads = spec.reads[i];
    InputList arguments(context.grad());
    for (int k = 0; k < spec.operands; ++k) {
      if (((reads >> k) & 1U) != 0) arguments.add(context.input(k));
    }
    if ((reads & pointwise::result) != 0) arguments.add(context.output());
    const bool fused = reads != pointwise::nothing && !context.recording();
    grads.emplace_back(fused ? fused_gradient(spec, context, i, arguments, i == last_wanted)
                             : composed_gradient(spec, i, arguments));
  }
  return grads;
}

}  // namespace retape::detail
