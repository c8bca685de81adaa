#include "reduction/fold.h"

#include "retape/core/make.h"
#include "retape/kernels/reduction.h"

namespace retape::detail {

Reduced::Reduced(const char* op, const Shape& shape, const Dims& dims, bool keepdim)
    : dims_(DimSet::or_all(op, dims, shape.size())), with_ones_(shape) {
  for (int64_t d = 0; d < shape.size(); ++d) {
    if (dims_.contains(d)) {
      count_ *= shape[d];
      with_ones_[d] = 1;
    }
    if (keepdim || !dims_.contains(d)) result_shape_.push_back(with_ones_[d]);
  }
}

Tensor Reduced::fold(int function, const Tensor& x, DType dtype) const {
  Tensor result = make_empty(result_shape_, dtype, x.device());
  if (x.numel() > 0) {
    const Tensor aligned = alias(result, with_ones_, contiguous_strides(with_ones_), 0);
    kernels::reduce.on(x)(function, kernels::ReductionPlan(aligned, x, dims_));
  }
  return result;
}

Tensor Reduced::unreduced(const Tensor& result) const {
  return result.dim() == 0 || result.dim() == with_ones_.size() ? result : result.view(with_ones_);
}

}  // namespace retape::detail
