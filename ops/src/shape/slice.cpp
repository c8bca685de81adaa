// Views of a part of a tensor.

#include <algorithm>

#include "families.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"
#include "shape/view_op.h"

namespace retape {
namespace {

using detail::Layout;

int64_t existing_dim(const char* op, const Tensor& x, int64_t dim) {
  RETAPE_CHECK(x.dim() > 0, IndexError, "{}: a 0-d tensor has no dim to index; use item()", op);
  return detail::wrap_dim(op, dim, x.dim());
}

/// Zeros of the input's shape, with the gradient in the part that `view` shows.
template <class Op>
Tensor placed_in_zeros(const Op& view, const Context& c) {
  Tensor grad = zeros(c.shape(0), c.grad().options());
  call(view, grad).copy_(c.grad());
  return grad;
}

struct Select : detail::ViewOp {
  static constexpr const char* name = "select";
  int64_t dim;
  int64_t index;

  Tensor forward(const Tensor& x) const {
    const int64_t d = existing_dim(name, x, dim);
    const int64_t size = x.shape()[d];
    RETAPE_CHECK(index >= -size && index < size, IndexError,
                 "select: index {} is out of range for dim {} of shape {}", index, d, x.shape());
    Layout layout(x);
    layout.offset += (index < 0 ? index + size : index) * layout.strides[d];
    layout.erase(d);
    return layout.over(x);
  }
  TensorList backward(const Context& c) const { return placed_in_zeros(*this, c); }
};

struct SliceDim : detail::ViewOp {
  static constexpr const char* name = "slice";
  int64_t dim;
  int64_t start;
  int64_t end;
  int64_t step;

  Tensor forward(const Tensor& x) const {
    const int64_t d = existing_dim(name, x, dim);
    RETAPE_CHECK(step > 0, ValueError, "slice: the step must be positive, got {}; use flip", step);
    const int64_t size = x.shape()[d];
    const auto bounded = [&](int64_t position) {
      return std::clamp<int64_t>(position < 0 ? position + size : position, 0, size);
    };
    const int64_t span = bounded(end) - bounded(start);
    Layout layout(x);
    layout.offset += bounded(start) * layout.strides[d];
    layout.shape[d] = span > 0 ? (span - 1) / step + 1 : 0;
    // A step that overflows leaves one element at most, whose stride does not matter.
    if (__builtin_mul_overflow(x.stride()[d], step, &layout.strides[d])) layout.strides[d] = 1;
    return layout.over(x);
  }
  TensorList backward(const Context& c) const { return placed_in_zeros(*this, c); }
};

}  // namespace

Tensor Tensor::select(int64_t dim, int64_t index) const {
  return call(Select{{}, dim, index}, *this);
}

Tensor Tensor::slice(int64_t dim, std::optional<int64_t> start, std::optional<int64_t> end,
                     int64_t step) const {
  return call(SliceDim{{}, dim, start.value_or(0), end.value_or(INT64_MAX), step}, *this);
}

void detail::register_slice_ops() { OpFamily("shape").add<Select, SliceDim>(); }

}  // namespace retape
