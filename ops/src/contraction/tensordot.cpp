// Sums of products over chosen dims, each as one matrix product.

#include "composition.h"
#include "families.h"
#include "products/gemm.h"
#include "retape/core/layout.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"

namespace retape {
namespace {

/// The dims of `x` that are not summed. Their sizes are appended to `shape`.
Dims dims_left_over(const char* op, const Tensor& x, const Dims& summed, Shape& shape) {
  RETAPE_CHECK(summed.size() <= x.dim(), ShapeError, "{}: shape {} does not have the dims {}", op,
               x.shape(), summed);
  const detail::DimSet is_summed(op, summed, x.dim());
  Dims others;
  for (int64_t d = 0; d < x.dim(); ++d) {
    if (is_summed.contains(d)) continue;
    others.push_back(d);
    shape.push_back(x.size(d));
  }
  return others;
}

Tensor as_one_matrix(const Tensor& x, const Dims& rows, const Dims& columns) {
  Dims order = rows;
  Shape sides = {1, 1};
  for (const int64_t d : columns) order.push_back(d);
  for (int64_t i = 0; i < order.size(); ++i) sides[i < rows.size() ? 0 : 1] *= x.size(order[i]);
  return x.permute(order).reshape(sides);
}

Tensor sum_over_pairs(const char* op, Tensor a, Tensor b, const Dims& of_a, const Dims& of_b) {
  RETAPE_CHECK(of_a.size() == of_b.size(), ShapeError, "{}: the dims {} and {} differ in number",
               op, of_a, of_b);
  Shape shape;
  const Dims rows = dims_left_over(op, a, of_a, shape);
  const Dims columns = dims_left_over(op, b, of_b, shape);
  for (int64_t i = 0; i < of_a.size(); ++i) {
    if (a.size(of_a[i]) == b.size(of_b[i])) continue;
    RETAPE_CHECK(a.size(of_a[i]) == 1 || b.size(of_b[i]) == 1, ShapeError,
                 "{}: dim {} of shape {} does not match dim {} of shape {}", op, of_a[i], a.shape(),
                 of_b[i], b.shape());
    // A dim of size 1 broadcasts, so it can be taken out of the sum.
    if (b.size(of_b[i]) == 1) {
      a = a.sum(of_a[i], {.keepdim = true, .dtype = a.dtype()});
    } else {
      b = b.sum(of_b[i], {.keepdim = true, .dtype = b.dtype()});
    }
  }
  const Tensor left = as_one_matrix(a, rows, of_a);
  return detail::matmul_as(op, left, as_one_matrix(b, of_b, columns)).view(shape);
}

}  // namespace

Tensor tensordot(const Tensor& a, const Tensor& b, const Dims& dims_a, const Dims& dims_b) {
  const auto body = [=](const Tensor& x, const Tensor& y) {
    return sum_over_pairs("tensordot", x, y, dims_a, dims_b);
  };
  return detail::composed<"tensordot">(body, a, b);
}

Tensor tensordot(const Tensor& a, const Tensor& b, int64_t dims) {
  RETAPE_CHECK(dims >= 0 && dims <= a.dim() && dims <= b.dim(), ShapeError,
               "tensordot: shapes {} and {} do not have {} dims to sum over", a.shape(), b.shape(),
               dims);
  Dims last;
  Dims first;
  for (int64_t d = 0; d < dims; ++d) {
    last.push_back(d - dims);
    first.push_back(d);
  }
  return tensordot(a, b, last, first);
}

Tensor Tensor::inner(const Tensor& other) const {
  const auto body = [](const Tensor& x, const Tensor& y) -> Tensor {
    if (x.dim() == 0 || y.dim() == 0) return x * y;
    RETAPE_CHECK(x.size(-1) == y.size(-1), ShapeError,
                 "inner: the last dims of shapes {} and {} differ", x.shape(), y.shape());
    return sum_over_pairs("inner", x, y, -1, -1);
  };
  return detail::composed<"inner">(body, *this, other);
}

void detail::register_tensordot_ops() {
  OpFamily("products").add_composites({"tensordot", "inner"});
}

}  // namespace retape
