// The small products, each a few calls of other ops.

#include <algorithm>

#include "composition.h"
#include "families.h"
#include "products/gemm.h"
#include "reduction/fold.h"
#include "retape/ops/linalg.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"

namespace retape {
namespace {

/// The size of a dim counted from the end, from 1, and 1 before the first dim.
int64_t size_from_end(const Tensor& x, int64_t place) {
  return place <= x.dim() ? x.size(-place) : 1;
}

int64_t cross_dim(const Tensor& x, std::optional<int64_t> dim) {
  if (dim) return detail::wrap_dim("cross", *dim, x.dim());
  const int64_t first = std::ranges::find(x.shape(), 3) - x.shape().begin();
  RETAPE_CHECK(first < x.dim(), ShapeError, "cross: shape {} has no dim of size 3", x.shape());
  return first;
}

struct Cross {
  static constexpr const char* name = "cross";
  static constexpr AutocastRule autocast = AutocastRule::promote;
  std::optional<int64_t> dim;

  Tensor compose(const Tensor& x, const Tensor& y) const {
    const int64_t d = cross_dim(x, dim);
    RETAPE_CHECK(x.dim() == y.dim() && d < y.dim() && x.size(d) == 3 && y.size(d) == 3, ShapeError,
                 "cross: expected equal ranks and size 3 in dim {}, got {} and {}", d, x.shape(),
                 y.shape());
    detail::broadcast_shapes(name, x.shape(), y.shape());
    detail::check_product_dtypes(name, x, y);
    const std::vector<Tensor> a = detail::widen(x).unbind(d);
    const std::vector<Tensor> b = detail::widen(y).unbind(d);
    const auto minor = [&](int i, int j) { return a[i] * b[j] - a[j] * b[i]; };
    return stack({minor(1, 2), minor(2, 0), minor(0, 1)}, d).to(x.dtype());
  }
};

struct VecDot {
  static constexpr const char* name = "vecdot";
  static constexpr AutocastRule autocast = AutocastRule::lower_precision;
  int64_t dim;

  Tensor compose(const Tensor& x, const Tensor& y) const {
    RETAPE_CHECK(is_inexact(x.dtype()), DTypeError,
                 "vecdot: it is not defined for {}; convert the tensor with to()", x.dtype());
    detail::check_product_dtypes(name, x, y);
    detail::wrap_dim(name, dim, detail::broadcast_shapes(name, x.shape(), y.shape()).size());
    return (detail::widen(x).conj() * detail::widen(y)).sum(dim).to(x.dtype());
  }
};

}  // namespace

Tensor Tensor::mv(const Tensor& other) const {
  RETAPE_CHECK(dim() == 2 && other.dim() == 1, ShapeError,
               "mv: expected a matrix and a vector, got {} @ {}; use matmul", shape(),
               other.shape());
  return detail::matmul_as("mv", *this, other);
}

Tensor Tensor::dot(const Tensor& other) const {
  detail::check_product_shapes("dot", 1, *this, other);
  return detail::matmul_as("dot", *this, other);
}

Tensor Tensor::vdot(const Tensor& other) const {
  detail::check_product_shapes("vdot", 1, *this, other);
  return detail::matmul_as("vdot", conj(), other);
}

Tensor linalg::vecdot(const Tensor& x, const Tensor& y, int64_t dim) {
  return detail::call_composition(VecDot{dim}, x, y);
}

Tensor Tensor::outer(const Tensor& other) const {
  RETAPE_CHECK(dim() == 1 && other.dim() == 1, ShapeError,
               "outer: expected two vectors, got shapes {} and {}", shape(), other.shape());
  return unsqueeze(1) * other;
}

Tensor Tensor::kron(const Tensor& other) const {
  const auto body = [=](const Tensor& x, const Tensor& y) -> Tensor {
    Shape left;
    Shape right;
    Shape joined;
    for (int64_t place = std::max(x.dim(), y.dim()); place > 0; --place) {
      const int64_t blocks = size_from_end(x, place);
      const int64_t within = size_from_end(y, place);
      for (const int64_t size : {blocks, int64_t{1}}) left.push_back(size);
      for (const int64_t size : {int64_t{1}, within}) right.push_back(size);
      joined.push_back(detail::checked_numel("kron", {blocks, within}));
    }
    Tensor a = x.reshape(left);
    Tensor b = y.reshape(right);
    // Short rows are slow to multiply, so both operands first get whole rows of the result, if that
    // leaves them much smaller than it. In 16 bits, the sums of their gradients would round twice.
    const auto has_many_rows = [](const Tensor& t) {
      return t.dim() > 1 && t.numel() >= 8 * t.size(-1) && t.element_size() >= 4;
    };
    if (has_many_rows(x) && has_many_rows(y)) {
      left.back() = y.size(-1);
      right[right.size() - 2] = x.size(-1);
      a = a.expand(left).contiguous();
      b = b.expand(right).contiguous();
    }
    return (a * b).reshape(joined);
  };
  return detail::composed<"kron">(body, *this, other);
}

Tensor Tensor::trace() const {
  RETAPE_CHECK(dim() == 2, ShapeError, "trace: expected a matrix, got shape {}", shape());
  RETAPE_CHECK(dtype() != bool_, DTypeError, "trace: it is not defined for bool");
  return diagonal().sum();
}

Tensor Tensor::cross(const Tensor& other, std::optional<int64_t> dim) const {
  return detail::call_composition(Cross{dim}, *this, other);
}

Tensor linalg::cross(const Tensor& x, const Tensor& other, int64_t dim) {
  return x.cross(other, dim);
}

void detail::register_vector_product_ops() {
  OpFamily("products")
      .add_composites({"mv", "dot", "vdot", "vecdot", "outer", "kron", "trace", "cross"});
}

}  // namespace retape
