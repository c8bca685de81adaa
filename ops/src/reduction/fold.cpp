#include "reduction/fold.h"

#include <cmath>

#include "retape/core/make.h"
#include "retape/kernels/reduction.h"
#include "retape/tensor.h"

namespace retape::detail {

Reduced::Reduced(const char* op, const Shape& shape, const Dims& dims, bool keepdim)
    : dims_(DimSet::or_all(op, dims, shape.size())), lists_dims_(!dims.empty()), with_ones_(shape) {
  for (int64_t d = 0; d < shape.size(); ++d) {
    if (dims_.contains(d)) {
      count_ *= shape[d];
      with_ones_[d] = 1;
    }
    if (keepdim || !dims_.contains(d)) result_shape_.push_back(with_ones_[d]);
  }
}

void Reduced::check_not_empty(const char* op, const Shape& shape) const {
  if (count_ > 0) return;
  RETAPE_CHECK(!lists_dims_, IndexError, "{}: a reduced dim of shape {} has no element to choose",
               op, shape);
  fail<ShapeError>("{}: a tensor of shape {} has no element to choose", op, shape);
}

Tensor Reduced::aligned(const Tensor& result) const {
  return make_row_major(result.impl().storage, result.dtype(), with_ones_);
}

Tensor Reduced::fold(int function, const Tensor& x, DType dtype) const {
  Tensor result = make_empty(result_shape_, dtype, x.device());
  if (x.numel() > 0) {
    kernels::reduce.on(x)(function, kernels::ReductionPlan(aligned(result), x, dims_));
  }
  return result;
}

Tensor Reduced::mean(const Tensor& x) const {
  if (x.numel() == 0) return sum(x, x.dtype()).div_(0);
  Tensor result = make_empty(result_shape_, x.dtype(), x.device());
  // The dim of a complex number's two parts is kept, even where all dims are reduced.
  DimSet dims;
  for (int64_t d = 0; d < x.dim(); ++d) {
    if (dims_.contains(d)) dims.insert(d);
  }
  const auto reals = [](const Tensor& t) { return t.is_complex() ? t.view_as_real() : t; };
  kernels::mean.on(x)(kernels::ReductionPlan(reals(aligned(result)), reals(x), dims));
  return result;
}

Tensor Reduced::power_sum(const Tensor& x, const ranges::PowerSum& how) const {
  if (x.is_complex()) {
    if (how.p != 2) return power_sum(x.abs(), how);
    const Tensor real = power_sum(x.real(), how);
    const Tensor imag = power_sum(x.imag(), how);
    // hypot would hide a NaN beside an infinity.
    return how.takes_root ? where(real.isnan() | imag.isnan(), NAN, real.hypot(imag)) : real + imag;
  }
  Tensor result = make_empty(result_shape_, widened(x.dtype()), x.device());
  if (x.numel() == 0) return result.zero_();
  kernels::power_sum.on(x)(kernels::ReductionPlan(aligned(result), x, dims_), how);
  return result;
}

Tensor Reduced::sum(const Tensor& x, DType dtype) const {
  Tensor result = fold<pointwise::Add>(x, dtype);
  if (count_ == 0) result.zero_();
  return result;
}

Tensor Reduced::kept_sum(const Tensor& x) const {
  Dims dims;
  for (int64_t d = 0; d < x.dim(); ++d) {
    if (dims_.contains(d)) dims.push_back(d);
  }
  return x.sum(dims, {.keepdim = true});
}

Tensor Reduced::unreduced(const Tensor& result) const {
  return result.dim() == 0 || result.dim() == with_ones_.size() ? result : result.view(with_ones_);
}

Tensor divided_or_zero(const Tensor& a, const Tensor& b) {
  const Tensor is_zero = b == 0;
  return where(is_zero, 0, a) / where(is_zero, 1, b);
}

Tensor share_of(const Tensor& grad, const Tensor& part, const Tensor& whole) {
  const Tensor is_zero = whole == 0;
  return (part / where(is_zero, INFINITY, whole)).mul_(where(is_zero, 0, grad));
}

Tensor shared_among_ties(const Tensor& grad, const Tensor& x, const Tensor& value) {
  const Tensor ties = (x == value) | x.isnan();
  return where(ties, widen(grad) / ties.sum(), 0);
}

}  // namespace retape::detail
