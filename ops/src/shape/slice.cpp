// Views of a part of a tensor.

#include <algorithm>

#include "composition.h"
#include "families.h"
#include "retape/core/limits.h"
#include "retape/ops/attributes.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"
#include "shape/view_op.h"

namespace retape {
namespace {

using detail::existing_dim;
using detail::Layout;
using detail::wrap_dim;

void step_along(Layout& layout, int64_t dim, int64_t count, int64_t step) {
  layout.shape[dim] = count;
  // A stride this large leaves at most one element, so it is never used. It is not multiplied,
  // because that could overflow.
  if (layout.strides[dim] <= detail::max_numel / step) layout.strides[dim] *= step;
}

/// The backward of a view of a part: puts the gradient in that part of the input's gradient. Only
/// the first such backward for an input allocates zeros of the input's size, and the others add to
/// them in place.
template <class Op>
Tensor scatter_grad(const Op& view, const Context& c) {
  if (const Tensor pending = c.pending_grad(); pending.defined()) {
    call(view, pending).add_(c.grad());
    return {};
  }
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
  TensorList backward(const Context& c) const { return scatter_grad(*this, c); }
  Tensor view_of(const Tensor& other) const { return call(*this, other); }
  void attributes(AttributeVisitor& a) const {
    a("dim", dim);
    a("index", index);
  }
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
    step_along(layout, d, span > 0 ? (span - 1) / step + 1 : 0, step);
    return layout.over(x);
  }
  TensorList backward(const Context& c) const { return scatter_grad(*this, c); }
  Tensor view_of(const Tensor& other) const { return call(*this, other); }
  void attributes(AttributeVisitor& a) const {
    a("dim", dim);
    a("start", start);
    a("end", end);
    a("step", step);
  }
};

struct Diagonal : detail::ViewOp {
  static constexpr const char* name = "diagonal";
  int64_t offset;
  int64_t dim1;
  int64_t dim2;

  Tensor forward(const Tensor& x) const {
    const int64_t down = wrap_dim(name, dim1, x.dim());
    const int64_t across = wrap_dim(name, dim2, x.dim());
    RETAPE_CHECK(down != across, ValueError,
                 "diagonal: dims {} and {} are the same dim of shape {}", dim1, dim2, x.shape());
    const int64_t row = -std::clamp<int64_t>(offset, -x.size(down), 0);
    const int64_t column = std::clamp<int64_t>(offset, 0, x.size(across));
    const int64_t length = std::min(x.size(down) - row, x.size(across) - column);
    Layout layout(x);
    if (length > 0) layout.offset += row * x.stride(down) + column * x.stride(across);
    layout.erase(std::max(down, across));
    layout.erase(std::min(down, across));
    layout.insert(x.dim() - 2, length, x.stride(down) + x.stride(across));
    return layout.over(x);
  }
  TensorList backward(const Context& c) const { return scatter_grad(*this, c); }
  Tensor view_of(const Tensor& other) const { return call(*this, other); }
};

struct Unfold : detail::ViewOp {
  static constexpr const char* name = "unfold";
  int64_t dim;
  int64_t size;
  int64_t step;

  Tensor forward(const Tensor& x) const {
    const int64_t d = wrap_dim(name, dim, x.dim());
    const int64_t length = x.dim() > 0 ? x.size(d) : 1;
    RETAPE_CHECK(size >= 0 && size <= length, ShapeError,
                 "unfold: a window of size {} does not fit in dim {} of shape {}", size, d,
                 x.shape());
    RETAPE_CHECK(step > 0, ValueError, "unfold: the step must be positive, got {}", step);
    Layout layout(x);
    layout.insert(x.dim(), size, x.dim() > 0 ? x.stride(d) : 1);
    if (x.dim() > 0) step_along(layout, d, (length - size) / step + 1, step);
    detail::checked_view_numel(name, layout.shape);
    return layout.over(x);
  }
  TensorList backward(const Context& c) const {
    if (step >= size) return scatter_grad(*this, c);
    const Tensor grad = zeros(c.shape(0), c.grad().options());
    const int64_t d = wrap_dim(name, dim, grad.dim());
    const Tensor positions = arange(grad.size(d), {.device = grad.device()}).unfold(0, size, step);
    return grad.index_add_(d, positions.flatten(), c.grad().movedim(-1, d + 1).flatten(d, d + 1));
  }
};

}  // namespace

Tensor Tensor::select(int64_t dim, int64_t index) const {
  return call(Select{{}, dim, index}, *this);
}

Tensor Tensor::slice(int64_t dim, std::optional<int64_t> start, std::optional<int64_t> end,
                     int64_t step) const {
  return call(SliceDim{{}, dim, start.value_or(0), end.value_or(INT64_MAX), step}, *this);
}

Tensor Tensor::narrow(int64_t dim, int64_t start, int64_t length) const {
  const auto body = [=](const Tensor& x) -> Tensor {
    RETAPE_CHECK(x.dim() > 0, ShapeError, "narrow: a 0-d tensor has no dim to narrow");
    const int64_t d = wrap_dim("narrow", dim, x.dim());
    RETAPE_CHECK(start >= -x.size(d) && start <= x.size(d), IndexError,
                 "narrow: start {} is out of range for dim {} of shape {}", start, d, x.shape());
    const int64_t first = start < 0 ? start + x.size(d) : start;
    RETAPE_CHECK(length >= 0 && length <= x.size(d) - first, ShapeError,
                 "narrow: a length of {} from {} does not fit in dim {} of shape {}", length, start,
                 d, x.shape());
    return x.slice(d, first, first + length);
  };
  return detail::composed<"narrow">(body, *this);
}

Tensor Tensor::diagonal(int64_t offset, int64_t dim1, int64_t dim2) const {
  return call(Diagonal{{}, offset, dim1, dim2}, *this);
}

Tensor Tensor::unfold(int64_t dim, int64_t size, int64_t step) const {
  return call(Unfold{{}, dim, size, step}, *this);
}

void detail::register_slice_ops() {
  OpFamily("shape").add<Select, SliceDim, Diagonal, Unfold>().add_composites({"narrow"});
}

}  // namespace retape
