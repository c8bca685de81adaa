#include "retape/core/plan.h"

#include <algorithm>

#include "dim_order.h"

namespace retape::kernels {
namespace {

detail::DimSet complement(detail::DimSet dims, int64_t rank) {
  detail::DimSet others;
  for (int64_t d = 0; d < rank; ++d) {
    if (!dims.contains(d)) others.insert(d);
  }
  return others;
}

}  // namespace

Plan::Plan(const Shape& shape, Inputs tensors) {
  set_operands(tensors);
  int64_t steps = 1;
  for (const int64_t size : shape) steps *= size;
  numel = steps;

  // The usual case needs no sorting: each operand is either one gapless run or one element.
  bool flat = true;
  for (int64_t i = 0; i < tensors.size(); ++i) {
    const detail::TensorImpl& tensor = tensors[i].impl();
    flat = flat && (tensor.numel == 1 || (tensor.contiguous && tensor.numel == steps));
    strides[0][i] = tensor.numel == steps ? element_size(tensor.dtype) : 0;
  }
  if (flat) {
    rank = 1;
    sizes[0] = numel;
    return;
  }
  for (const int64_t d : detail::dims_innermost_first(shape, tensors)) add_dim(shape, d, tensors);
  simplify();
}

Plan::Plan(const Shape& shape, Inputs tensors, detail::DimSet chosen) {
  set_operands(tensors);
  for (const int64_t d : detail::dims_innermost_first(shape, tensors.after(count - 1))) {
    if (!chosen.contains(d)) continue;
    numel *= shape[d];
    add_dim(shape, d, tensors);
  }
  simplify();
}

[[gnu::always_inline]] inline void Plan::set_operands(Inputs tensors) {
  RETAPE_CHECK(tensors.size() <= max_operands, ValueError,
               "a plan takes at most {} operands, got {}", max_operands, tensors.size());
  device = tensors[0].device();
  count = static_cast<int>(tensors.size());
  Operand* next = operands;
  for (const Tensor& tensor : tensors) {
    const detail::TensorImpl& impl = tensor.impl();
    *next++ = {.data = impl.data(),
               .storage = impl.storage.get(),
               .dtype = impl.dtype,
               .on_host = impl.device.is_cpu()};
  }
}

void Plan::add_dim(const Shape& shape, int64_t dim, Inputs tensors) {
  if (shape[dim] == 1) return;
  sizes[rank] = shape[dim];
  for (int i = 0; i < count; ++i) {
    strides[rank][i] = detail::broadcast_stride(tensors[i], shape, dim) * tensors[i].element_size();
  }
  ++rank;
}

void Plan::simplify() {
  if (rank == 0) {
    rank = 1;
    sizes[0] = 1;
    for (int i = 0; i < count; ++i) strides[0][i] = element_size(operands[i].dtype);
    return;
  }
  int last = 0;
  for (int d = 1; d < rank; ++d) {
    bool continues = true;
    for (int i = 0; i < count; ++i) {
      continues = continues && strides[d][i] == strides[last][i] * sizes[last];
    }
    if (continues) {
      sizes[last] *= sizes[d];
    } else if (++last != d) {
      sizes[last] = sizes[d];
      std::copy_n(strides[d], count, strides[last]);
    }
  }
  rank = last + 1;
}

ReductionPlan::ReductionPlan(const Tensor& result, const Tensor& input, detail::DimSet dims)
    : kept(input.shape(), InputList(result, input), complement(dims, input.dim())),
      reduced(input.shape(), InputList(input), dims) {}

}  // namespace retape::kernels
