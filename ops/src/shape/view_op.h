#pragma once

#include "retape/core/layout.h"
#include "retape/core/make.h"
#include "retape/ops/op.h"

namespace retape::detail {

/// The base of ops whose result shows their input's elements.
struct ViewOp {
  static constexpr bool returns_views = true;
};

/// As wrap_dim, for an op that needs a real dim.
inline int64_t existing_dim(const char* op, const Tensor& x, int64_t dim) {
  RETAPE_CHECK(x.dim() > 0, IndexError, "{}: a 0-d tensor has no dim {}", op, dim);
  return wrap_dim(op, dim, x.dim());
}

/// A tensor's layout, to be edited into that of a view.
struct Layout {
  explicit Layout(const Tensor& x)
      : shape(x.shape()), strides(x.stride()), offset(x.impl().offset) {}

  void erase(int64_t dim) {
    shape.erase(dim);
    strides.erase(dim);
  }

  void insert(int64_t dim, int64_t size, int64_t stride) {
    shape.insert(dim, size);
    strides.insert(dim, stride);
  }

  Tensor over(const Tensor& x) const { return alias(x, shape, strides, offset); }

  Shape shape;
  Strides strides;
  int64_t offset;
};

}  // namespace retape::detail
