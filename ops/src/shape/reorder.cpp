// Views that reorder or repeat whole dims.

#include <utility>

#include "families.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"
#include "shape/view_op.h"

namespace retape {
namespace {

using detail::Layout;
using detail::wrap_dim;

struct Permute : detail::ViewOp {
  static constexpr const char* name = "permute";
  Dims dims;

  Tensor forward(const Tensor& x) const {
    RETAPE_CHECK(dims.size() == x.dim(), ShapeError,
                 "permute: {} does not list each dim of a tensor of shape {}", dims, x.shape());
    const detail::DimSet each_once(name, dims, x.dim());
    Layout layout(x);
    for (int64_t d = 0; d < x.dim(); ++d) {
      layout.shape[d] = x.size(dims[d]);
      layout.strides[d] = x.stride(dims[d]);
    }
    return layout.over(x);
  }
  TensorList backward(const Context& c) const {
    Dims inverse = dims;
    for (int64_t d = 0; d < dims.size(); ++d) inverse[wrap_dim(name, dims[d], dims.size())] = d;
    return c.grad().permute(inverse);
  }
};

struct Transpose : detail::ViewOp {
  static constexpr const char* name = "transpose";
  int64_t dim0;
  int64_t dim1;

  Tensor forward(const Tensor& x) const {
    const int64_t a = wrap_dim(name, dim0, x.dim());
    const int64_t b = wrap_dim(name, dim1, x.dim());
    Layout layout(x);
    if (a != b) {
      std::swap(layout.shape[a], layout.shape[b]);
      std::swap(layout.strides[a], layout.strides[b]);
    }
    return layout.over(x);
  }
  TensorList backward(const Context& c) const { return c.grad().transpose(dim0, dim1); }
};

struct Expand : detail::ViewOp {
  static constexpr const char* name = "expand";
  Shape shape;

  Tensor forward(const Tensor& x) const {
    const int64_t added = shape.size() - x.dim();
    RETAPE_CHECK(added >= 0, ShapeError, "expand: {} has fewer dims than the tensor's shape {}",
                 shape, x.shape());
    Layout layout(x);
    for (int64_t d = 0; d < added; ++d) layout.insert(0, 1, 0);
    for (int64_t d = shape.size() - 1; d >= 0; --d) {
      if (d < added && x.dim() > 0) layout.strides[d] = layout.shape[d + 1] * layout.strides[d + 1];
      if (shape[d] == layout.shape[d] || (shape[d] == -1 && d >= added)) continue;
      RETAPE_CHECK(layout.shape[d] == 1 && shape[d] >= 0, ShapeError,
                   "expand: shape {} cannot become {}: only a dim of size 1 can grow", x.shape(),
                   shape);
      layout.shape[d] = shape[d];
      layout.strides[d] = 0;
    }
    return layout.over(x);
  }
  static TensorList backward(const Context& c) { return c.grad(); }
};

}  // namespace

Tensor Tensor::permute(const Dims& dims) const { return call(Permute{{}, dims}, *this); }

Tensor Tensor::transpose(int64_t dim0, int64_t dim1) const {
  return call(Transpose{{}, dim0, dim1}, *this);
}

Tensor Tensor::t() const {
  RETAPE_CHECK(dim() <= 2, ShapeError, "t: expected at most 2 dims, got shape {}; use transpose",
               shape());
  return transpose(0, -1);
}

Tensor Tensor::expand(const Shape& shape) const { return call(Expand{{}, shape}, *this); }

void detail::register_reorder_ops() {
  OpFamily("shape").add<Permute, Transpose, Expand>().add_composites({"t"});
}

}  // namespace retape
