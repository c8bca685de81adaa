#include "retape/kernels/direct.h"

#include <algorithm>

#include "retape/core/make.h"
#include "retape/kernels/pointwise.h"
#include "retape/kernels/reduction.h"
#include "shape/view_op.h"

namespace retape::kernels {

Tensor direct::select(const Tensor& x, int64_t dim, int64_t index) {
  detail::Layout layout(x);
  layout.offset += index * layout.strides[dim];
  layout.erase(dim);
  return layout.over(x);
}

Tensor direct::narrow(const Tensor& x, int64_t dim, int64_t start, int64_t length) {
  detail::Layout layout(x);
  layout.offset += start * layout.strides[dim];
  layout.shape[dim] = std::min(length, layout.shape[dim] - start);
  return layout.over(x);
}

Tensor direct::view(const Tensor& x, const Shape& shape) {
  return detail::alias(x, shape, detail::contiguous_strides(shape), x.impl().offset);
}

Tensor direct::transposed(const Tensor& x) {
  detail::Layout layout(x);
  std::swap(layout.shape[x.dim() - 2], layout.shape.back());
  std::swap(layout.strides[x.dim() - 2], layout.strides.back());
  return layout.over(x);
}

Tensor direct::expand(const Tensor& x, const Shape& shape) {
  Strides strides = Strides::filled(shape.size(), 0);
  const int64_t added = shape.size() - x.dim();
  for (int64_t d = 0; d < x.dim(); ++d) {
    if (x.shape()[d] == shape[added + d]) strides[added + d] = x.stride()[d];
  }
  return detail::alias(x, shape, strides, x.impl().offset);
}

Tensor direct::copy(const Tensor& target, const Tensor& source) {
  if (target.numel() > 0) kernels::copy.on(target)(Plan(target.shape(), InputList(target, source)));
  return target;
}

Tensor direct::fill(const Tensor& target, const Scalar& value) {
  return copy(target, *Operand(value));
}

Tensor direct::converted(const Tensor& x, DType dtype) {
  if (!x.defined() || x.dtype() == dtype) return x;
  const Strides strides = detail::strides_for(x, MemoryFormat::preserve);
  return copy(detail::make_strided(x.shape(), strides, dtype, x.device()), x);
}

Tensor direct::contiguous(const Tensor& x) {
  return x.is_contiguous() ? x : copy(detail::make_empty(x.shape(), x.dtype(), x.device()), x);
}

Tensor direct::sum(const Tensor& x, const Dims& dims) {
  Shape shape = x.shape();
  for (const int64_t dim : dims) shape[dim] = 1;
  Tensor result = detail::make_empty(shape, x.dtype(), x.device());
  reduce.on(x)(pointwise::All::index_of<pointwise::Add>(),
               ReductionPlan(result, x, detail::DimSet("sum", dims, x.dim())));
  return result;
}

Tensor direct::map(int function, const Tensor& result, Inputs operands) {
  DType dtype = result.dtype();
  for (const Tensor& operand : operands) dtype = promote_types(dtype, operand.dtype());
  kernels::map.on(result)({function, 0}, dtype,
                          Plan(result.shape(), InputList(result).add_all(operands)));
  return result;
}

}  // namespace retape::kernels
