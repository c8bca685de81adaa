// Views that keep the elements in their row-major order.

#include "composition.h"
#include "families.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"
#include "shape/view_op.h"

namespace retape {
namespace {

using detail::Layout;

/// `shape` with its -1, if any, worked out so that it holds as many elements as `old`.
Shape resolved(const char* op, const Shape& old, int64_t numel, const Shape& shape) {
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
  RETAPE_CHECK(unknown ? numel % known == 0 : numel == known, ShapeError,
               "{}: shape {} does not hold the {} elements of shape {}", op, shape, numel, old);
  if (unknown) *unknown = numel / known;
  return result;
}

Shape resolved(const char* op, const Tensor& x, const Shape& shape) {
  return resolved(op, x.shape(), x.numel(), shape);
}

struct Reshaping : detail::ViewOp {
  static TensorList backward(const Context& c) { return c.grad().reshape(c.shape(0)); }
};

struct View : Reshaping {
  static constexpr const char* name = "view";
  Shape shape;
  const char* op = name;

  Tensor forward(const Tensor& x) const {
    const Shape sizes = resolved(op, x, shape);
    const std::optional<Strides> strides = detail::view_strides(x.shape(), x.stride(), sizes);
    RETAPE_CHECK(strides, ShapeError,
                 "{}: no strides show a tensor of shape {} and strides {} as {}; use reshape", op,
                 x.shape(), x.stride(), shape);
    return detail::alias(x, sizes, *strides, x.impl().offset);
  }
  Tensor view_of(const Tensor& other) const {
    const Shape sizes = resolved(op, other, shape);
    return detail::view_strides(other.shape(), other.stride(), sizes) ? call(*this, other)
                                                                      : Tensor();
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
  Tensor view_of(const Tensor& other) const { return call(*this, other); }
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
  Tensor view_of(const Tensor& other) const { return call(*this, other); }
};

struct Flatten {
  static constexpr const char* name = "flatten";
  int64_t start_dim;
  int64_t end_dim;

  Tensor compose(const Tensor& x) const {
    const int64_t first = detail::wrap_dim("flatten", start_dim, x.dim());
    const int64_t last = detail::wrap_dim("flatten", end_dim, x.dim());
    RETAPE_CHECK(first <= last, IndexError, "flatten: start_dim {} comes after end_dim {}",
                 start_dim, end_dim);
    if (x.dim() == 0) return x.view(1);
    if (first == last) return x;
    Shape sizes = x.shape();
    for (int64_t d = last; d > first; --d) {
      sizes[first] *= sizes[d];
      sizes.erase(d);
    }
    return x.reshape(sizes);
  }
};

struct Unflatten {
  static constexpr const char* name = "unflatten";
  int64_t dim;
  Shape sizes;

  Tensor compose(const Tensor& x) const {
    const int64_t d = detail::existing_dim("unflatten", x, dim);
    RETAPE_CHECK(!sizes.empty(), ShapeError, "unflatten: it needs at least one size");
    Shape result = x.shape().sublist(0, d);
    for (const int64_t part : resolved("unflatten", x.size(d), x.size(d), sizes))
      result.push_back(part);
    result.append(x.shape().begin() + d + 1, x.shape().end());
    return call(View{{}, result, "unflatten"}, x);
  }
};

}  // namespace

Tensor Tensor::view(const Shape& shape) const { return call(View{{}, shape}, *this); }

Tensor Tensor::view_as(const Tensor& other) const {
  const auto body = [=](const Tensor& x, const Tensor& model) -> Tensor {
    return call(View{{}, model.shape(), "view_as"}, x);
  };
  return detail::composed<"view_as">(body, *this, other);
}

Tensor Tensor::reshape(const Shape& shape) const {
  const Shape sizes = resolved("reshape", *this, shape);
  if (is_contiguous() || detail::view_strides(this->shape(), stride(), sizes)) return view(shape);
  return contiguous().view(shape);
}

Tensor Tensor::reshape_as(const Tensor& other) const {
  const auto body = [=](const Tensor& x, const Tensor& model) -> Tensor {
    return x.reshape(resolved("reshape_as", x, model.shape()));
  };
  return detail::composed<"reshape_as">(body, *this, other);
}

Tensor Tensor::flatten(int64_t start_dim, int64_t end_dim) const {
  return detail::call_composition(Flatten{start_dim, end_dim}, *this);
}

Tensor Tensor::unflatten(int64_t dim, const Shape& sizes) const {
  return detail::call_composition(Unflatten{dim, sizes}, *this);
}

Tensor Tensor::squeeze() const {
  return call(Squeeze{{}, detail::DimSet::or_all("squeeze", {}, dim())}, *this);
}

Tensor Tensor::squeeze(const Dims& dims) const {
  return call(Squeeze{{}, detail::DimSet("squeeze", dims, dim())}, *this);
}

Tensor Tensor::unsqueeze(int64_t dim) const { return call(Unsqueeze{{}, dim}, *this); }

void detail::register_reshape_ops() {
  OpFamily("shape").add<View, Squeeze, Unsqueeze>().add_composites(
      {"view_as", "reshape", "reshape_as", "flatten", "unflatten"});
}

}  // namespace retape
