#include "pointwise/evaluate.h"

#include <algorithm>

#include "overlap.h"
#include "pointwise/one_run.h"
#include "pointwise/operands.h"
#include "retape/core/layout.h"
#include "retape/core/make.h"
#include "retape/core/promotion.h"
#include "retape/ops/interceptor.h"

namespace retape::detail {
namespace {

using pointwise::Result;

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
  launch_pointwise({spec.function, 0}, dtype, result, prepared);
}

[[gnu::noinline]] Tensor forward_any(const PointwiseSpec& spec, Inputs operands) {
  const DType dtype = compute_dtype(spec, operands);
  Tensor result = allocate_result(spec.name, operands, result_dtype(spec, dtype));
  evaluate(spec, dtype, result, operands, false);
  return result;
}

bool may_be_one_run(const PointwiseSpec& spec, Inputs operands) {
  return operands.size() == spec.operands && spec.gives != Result::boolean &&
         (spec.domain & pointwise::floats) != 0;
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

}  // namespace

[[gnu::flatten]] Tensor pointwise_forward(const PointwiseSpec& spec, Inputs operands) {
  if (!may_be_one_run(spec, operands)) return forward_any(spec, operands);
  const bool starts_with_number =
      operands[0].impl().is_number && spec.operands - spec.parameters > 1;
  const Tensor& model = operands[starts_with_number ? 1 : 0];
  OneRun run(model.impl());
  if (!OneRun::can_model(model.impl()) || !run.add(operands)) return forward_any(spec, operands);
  Tensor result = make_like(model, model.dtype());
  run.launch({spec.function, 0}, result);
  return result;
}

void pointwise_update(const PointwiseSpec& spec, Inputs operands) {
  if (may_be_one_run(spec, operands) && OneRun::can_model(operands[0].impl()) &&
      have_separate_storage(operands)) {
    OneRun run(operands[0].impl());
    if (run.add(operands)) return run.launch({spec.function, 0}, operands[0]);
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

// A 0-d operand counts less in promotion, and may be on the CPU beside others that are not. With a
// dim of samples it would lose both rights, so the dtype and the device are settled first.
TensorList pointwise_batch(const OpInfo& info, const void* op, int64_t promoted,
                           const BatchContext& b) {
  InputList samples;
  int64_t rank = 0;
  bool gains_a_dim = false;
  for (int64_t i = 0; i < b.input_count(); ++i) {
    samples.add(b.sample(i));
    rank = std::max(rank, b.sample(i).dim());
    gains_a_dim = gains_a_dim || (b.is_batched(i) && b.sample(i).dim() == 0);
  }
  if (b.in_place() && rank > b.sample(0).dim()) return {};
  TensorList operands;
  for (int64_t i = 0; i < b.input_count(); ++i) operands.push_back(b.aligned(i, rank));
  if (gains_a_dim) {
    const DType dtype = promoted_dtype(Inputs(samples).first(promoted));
    const Device device = common_device(info.name, samples);
    for (int64_t i = b.in_place() ? 1 : 0; i < promoted; ++i) {
      if (!operands[i].impl().is_number) operands[i] = operands[i].to(device, dtype);
    }
  }
  InputList inputs;
  inputs.add_all(operands);
  return OpCall{info, op, inputs, b.in_place()}.run(inputs);
}

}  // namespace retape::detail
