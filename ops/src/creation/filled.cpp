// Tensors made from a shape.

#include "creation/finish.h"
#include "families.h"
#include "retape/core/layout.h"
#include "retape/core/make.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"

namespace retape {
namespace {

using detail::as_leaf;

Tensor allocate(const char* op, const Shape& shape, const TensorOptions& options, DType otherwise) {
  detail::checked_numel(op, shape);
  return detail::make_empty(shape, options.dtype.value_or(otherwise),
                            options.device.value_or(get_default_device()));
}

Tensor filled(const Tensor& blank, const Scalar& value, const TensorOptions& options) {
  return as_leaf(blank.fill_(value), options.requires_grad);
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
  value.check_fits("full", options.dtype.value_or(value.literal_dtype()));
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
  value.check_fits("full_like", options.dtype.value_or(input.dtype()));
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

Tensor eye(int64_t n, int64_t m, const TensorOptions& options) {
  const Tensor result = allocate("eye", {n, m}, options, get_default_dtype()).zero_();
  result.diagonal().fill_(1);
  return as_leaf(result, options.requires_grad);
}

Tensor Tensor::new_empty(const Shape& shape, const TensorOptions& options) const {
  return empty(shape, detail::like(*this, options));
}

Tensor Tensor::new_zeros(const Shape& shape, const TensorOptions& options) const {
  return zeros(shape, detail::like(*this, options));
}

Tensor Tensor::new_ones(const Shape& shape, const TensorOptions& options) const {
  return ones(shape, detail::like(*this, options));
}

Tensor Tensor::new_full(const Shape& shape, const Scalar& value,
                        const TensorOptions& options) const {
  return full(shape, value, detail::like(*this, options));
}

Tensor Tensor::new_tensor(const Nested& values, const TensorOptions& options) const {
  return tensor(values, detail::like(*this, options));
}

void detail::register_filled_ops() {
  OpFamily("creation")
      .add_composites({"empty", "zeros", "ones", "full", "empty_like", "zeros_like", "ones_like",
                       "full_like", "eye"});
}

}  // namespace retape
