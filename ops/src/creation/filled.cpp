// Tensors made from a shape or a range.

#include <cmath>

#include "creation/finish.h"
#include "families.h"
#include "retape/core/make.h"
#include "retape/kernels/pointwise.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"

namespace retape {
namespace {

using detail::as_leaf;

Tensor allocate(const char* op, const Shape& shape, const TensorOptions& options, DType otherwise) {
  detail::checked_numel(op, shape);
  return detail::make_empty(shape, options.dtype.value_or(otherwise),
                            options.device.value_or(Device()));
}

Tensor filled(const Tensor& blank, const Scalar& value, const TensorOptions& options) {
  return as_leaf(blank.fill_(value), options.requires_grad);
}

int64_t integer_steps(int64_t start, int64_t end, int64_t step) {
  // Unsigned, since the distance may not fit in int64.
  const auto distance = [](int64_t a, int64_t b) {
    return a < b ? static_cast<uint64_t>(b) - a : static_cast<uint64_t>(a) - b;
  };
  const uint64_t steps = start == end ? 0 : (distance(start, end) - 1) / distance(0, step) + 1;
  RETAPE_CHECK(steps <= INT64_MAX, ShapeError, "arange: {} elements are too many", steps);
  return static_cast<int64_t>(steps);
}

}  // namespace

Tensor empty(const Shape& shape, const TensorOptions& options) {
  return as_leaf(allocate("empty", shape, options, get_default_dtype()), options.requires_grad);
}

Tensor zeros(const Shape& shape, const TensorOptions& options) {
  return filled(allocate("zeros", shape, options, get_default_dtype()), 0, options);
}

Tensor ones(const Shape& shape, const TensorOptions& options) {
  return filled(allocate("ones", shape, options, get_default_dtype()), 1, options);
}

Tensor full(const Shape& shape, const Scalar& value, const TensorOptions& options) {
  return filled(allocate("full", shape, options, value.literal_dtype()), value, options);
}

Tensor empty_like(const Tensor& input, const LikeOptions& options) {
  return as_leaf(
      detail::make_strided(input.shape(), detail::strides_for(input, options.memory_format),
                           options.dtype.value_or(input.dtype()),
                           options.device.value_or(input.device())),
      options.requires_grad);
}

Tensor full_like(const Tensor& input, const Scalar& value, const LikeOptions& options) {
  const Tensor blank =
      empty_like(input, {options.dtype, options.device, false, options.memory_format});
  return as_leaf(blank.fill_(value), options.requires_grad);
}

Tensor zeros_like(const Tensor& input, const LikeOptions& options) {
  return full_like(input, 0, options);
}

Tensor ones_like(const Tensor& input, const LikeOptions& options) {
  return full_like(input, 1, options);
}

Tensor arange(const Scalar& start, const Scalar& end, const Scalar& step,
              const TensorOptions& options) {
  const bool whole =
      !is_inexact(start.dtype()) && !is_inexact(end.dtype()) && !is_inexact(step.dtype());
  const DType dtype = options.dtype.value_or(whole ? int64 : get_default_dtype());
  RETAPE_CHECK(is_integer(dtype) || is_floating_point(dtype), DTypeError,
               "arange: it is not defined for {}", dtype);
  const double steps = (end.to<double>() - start.to<double>()) / step.to<double>();
  RETAPE_CHECK(steps >= 0 && steps < 0x1p63, ValueError,
               "arange: steps of {} do not lead from {} to {}", step, start, end);
  const int64_t count =
      whole ? integer_steps(start.to<int64_t>(), end.to<int64_t>(), step.to<int64_t>())
            : static_cast<int64_t>(std::ceil(steps));
  const Tensor wide =
      allocate("arange", count, {.device = options.device}, is_integer(dtype) ? int64 : float64);
  if (count > 0) kernels::arange.on(wide)(wide, start, step);
  return as_leaf(wide.to(dtype), options.requires_grad);
}

void detail::register_filled_ops() {
  OpFamily("creation")
      .add_composites({"empty", "zeros", "ones", "full", "empty_like", "zeros_like", "ones_like",
                       "full_like", "arange"});
}

}  // namespace retape
