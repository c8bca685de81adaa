// Views that keep the elements in their row-major order.

#include "families.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"
#include "shape/view_op.h"

namespace retape {
namespace {

using detail::Layout;

/// `shape` with its -1, if any, worked out.
Shape resolved(const char* op, const Tensor& x, const Shape& shape) {
  Shape result = shape;
  int64_t* unknown = nullptr;
  for (int64_t& size : result) {
    if (size != -1) continue;
    RETAPE_CHECK(!unknown, ShapeError, "{}: only one size can be -1, got {}", op, shape);
    unknown = &size;
    size = 1;
  }
  const int64_t known = detail::checked_numel(op, result);
  RETAPE_CHECK(!unknown || known > 0, ShapeError, "{}: beside a 0, the -1 in {} could be anything",
               op, shape);
  RETAPE_CHECK(unknown ? x.numel() % known == 0 : x.numel() == known, ShapeError,
               "{}: shape {} does not hold the {} elements of a tensor of shape {}", op, shape,
               x.numel(), x.shape());
  if (unknown) *unknown = x.numel() / known;
  return result;
}

struct Reshaping : detail::ViewOp {
  static TensorList backward(const Context& c) { return c.grad().reshape(c.shape(0)); }
};

struct View : Reshaping {
  static constexpr const char* name = "view";
  Shape shape;

  Tensor forward(const Tensor& x) const {
    const Shape sizes = resolved(name, x, shape);
    const std::optional<Strides> strides = detail::view_strides(x.shape(), x.stride(), sizes);
    RETAPE_CHECK(strides, ShapeError,
                 "view: no strides show a tensor of shape {} and strides {} as {}; use reshape",
                 x.shape(), x.stride(), shape);
    return detail::alias(x, sizes, *strides, x.storage_offset());
  }
};

struct Squeeze : Reshaping {
  static constexpr const char* name = "squeeze";
  detail::DimSet dims;

  Tensor forward(const Tensor& x) const {
    Layout layout(x);
    for (int64_t d = x.dim() - 1; d >= 0; --d) {
      if (dims.contains(d) && x.shape()[d] == 1) layout.erase(d);
    }
    return layout.over(x);
  }
};

struct Unsqueeze : Reshaping {
  static constexpr const char* name = "unsqueeze";
  int64_t dim;

  Tensor forward(const Tensor& x) const {
    const int64_t d = detail::wrap_dim(name, dim, x.dim() + 1);
    Layout layout(x);
    layout.insert(d, 1, d < x.dim() ? x.shape()[d] * x.stride()[d] : 1);
    return layout.over(x);
  }
};

}  // namespace

Tensor Tensor::view(const Shape& shape) const { return call(View{{}, shape}, *this); }

Tensor Tensor::reshape(const Shape& shape) const {
  const Shape sizes = resolved("reshape", *this, shape);
  if (is_contiguous() || detail::view_strides(this->shape(), stride(), sizes)) return view(sizes);
  return contiguous().view(sizes);
}

Tensor Tensor::flatten(int64_t start_dim, int64_t end_dim) const {
  const int64_t first = detail::wrap_dim("flatten", start_dim, dim());
  const int64_t last = detail::wrap_dim("flatten", end_dim, dim());
  RETAPE_CHECK(first <= last, IndexError, "flatten: start_dim {} comes after end_dim {}", start_dim,
               end_dim);
  if (dim() == 0) return view(1);
  if (first == last) return *this;
  Shape sizes = shape();
  for (int64_t d = last; d > first; --d) {
    sizes[first] *= sizes[d];
    sizes.erase(d);
  }
  return reshape(sizes);
}

Tensor Tensor::squeeze() const {
  return call(Squeeze{{}, detail::DimSet::or_all("squeeze", {}, dim())}, *this);
}

Tensor Tensor::squeeze(const Dims& dims) const {
  return call(Squeeze{{}, detail::DimSet("squeeze", dims, dim())}, *this);
}

Tensor Tensor::unsqueeze(int64_t dim) const { return call(Unsqueeze{{}, dim}, *this); }

void detail::register_reshape_ops() {
  OpFamily("shape").add<View, Squeeze, Unsqueeze>().add_composites({"reshape", "flatten"});
}

}  // namespace retape
