#include "linalg/matrices.h"

#include <algorithm>
#include <utility>

#include "products/gemm.h"
#include "retape/core/annex.h"
#include "retape/core/layout.h"
#include "retape/core/make.h"
#include "retape/ops/interceptor.h"
#include "retape/tensor.h"
#include "shapes_fit.h"

namespace retape::detail {

void check_matrices(const char* op, const Tensor& a, IfEmpty if_empty) {
  RETAPE_CHECK(a.dim() >= 2, ShapeError, "{}: expected at least 2 dims, got shape {}", op,
               a.shape());
  const IfEmpty leave = a.numel() == 0 ? if_empty : IfEmpty::no_other_dtype;
  if (leave == IfEmpty::takes_any) return;
  const bool is_wide = widened(a.dtype()) == a.dtype();
  RETAPE_CHECK(is_inexact(a.dtype()) && (is_wide || leave == IfEmpty::takes_halves), DTypeError,
               "{}: it is not defined for {}; convert the tensor with to()", op, a.dtype());
}

void check_square(const char* op, const Tensor& a, IfEmpty if_empty) {
  check_matrices(op, a, if_empty);
  RETAPE_CHECK(a.size(-2) == a.size(-1), ShapeError, "{}: expected square matrices, got shape {}",
               op, a.shape());
}

void check_right_side(const char* op, const Tensor& a, const Tensor& b, bool left) {
  check_matrices(op, b, IfEmpty::takes_halves);
  RETAPE_CHECK(a.dtype() == b.dtype(), DTypeError,
               "{}: the operands are {} and {}; convert one of them with to()", op, a.dtype(),
               b.dtype());
  const int64_t dim = left ? -2 : -1;
  RETAPE_CHECK(a.size(dim) == b.size(dim), ShapeError,
               "{}: {} = B needs as many {} in B as in A, got A {} and B {}", op,
               left ? "A X" : "X A", left ? "rows" : "columns", a.shape(), b.shape());
}

bool holds_vectors(const Tensor& a, const Tensor& b) {
  return b.dim() == 1 || b.shape() == a.shape().sublist(0, a.dim() - 1);
}

std::string name_matrix(const Tensor& a, int64_t position_in_batch) {
  if (a.dim() == 2) return "the matrix";
  if (a.dim() == 3) return fmt::format("batch element {}", position_in_batch);
  Shape index = batch_of(a);
  for (int64_t d = index.size() - 1; d >= 0; --d) {
    position_in_batch /= std::exchange(index[d], position_in_batch % index[d]);
  }
  return fmt::format("batch element {}", in_message(index));
}

namespace {

Strides strides_by_columns(const Shape& shape) {
  Strides strides = contiguous_strides(shape);
  const int64_t rows = shape.size() - 2;
  strides[rows] = 1;
  strides.back() = shape[rows] > 0 ? shape[rows] : 1;
  return strides;
}

}  // namespace

bool is_by_columns(const Tensor& a) {
  return same_strides(a.shape(), a.stride(), strides_by_columns(a.shape()));
}

Tensor empty_by_columns(const Shape& shape, const Tensor& like) {
  checked_numel("linalg", shape);
  return make_strided(shape, strides_by_columns(shape), like.dtype(), like.device());
}

Tensor empty_vectors(const Tensor& a, int64_t count, DType dtype) {
  Shape shape = batch_of(a);
  shape.push_back(count);
  return make_empty(shape, dtype, a.device());
}

Tensor copy_right_side(const char* op, const Tensor& a, const Tensor& b) {
  check_shapes_fit(op, a.size(-2) == a.size(-1) && a.size(-1) == b.size(-2));
  const Shape shape = with_matrix(broadcast_batches(op, a, b), b.size(-2), b.size(-1));
  return empty_by_columns(shape, b).copy_(b);
}

bool lines_up(const Tensor& a, const Tensor& solutions) {
  const int64_t count = a.numel() / a.size(-1) / a.size(-2);
  return count == 1 || count == solutions.numel() / solutions.size(-1) / solutions.size(-2);
}

Tensor identities(const Shape& shape, const Tensor& like) {
  // An empty batch may have a side so long that even one identity matrix would not fit in memory.
  if (checked_numel("linalg", shape) == 0) return like.new_zeros(shape);
  return eye(shape.back(), like.options()).expand(shape);
}

Tensor mirror_lower(const Tensor& a) {
  if (a.numel() == 0) return a;
  const Tensor index = arange(a.size(-1), {.dtype = float32, .device = a.device()});
  return where(index.unsqueeze(1) >= index, a, adjoint(a));
}

bool is_recorded(const Tensor& a) { return is_differentiated(a); }

bool holds_anywhere(const Tensor& mask) { return in_all_samples(mask).any().item<bool>(); }

TensorList solve_batch(const BatchContext& b,
                       FunctionRef<TensorList(const Tensor&, const Tensor&)> solve) {
  const int64_t rank = std::max(b.sample(0).dim(), b.sample(1).dim());
  TensorList results;
  if (b.is_batched(0)) {
    results = solve(b.aligned(0, rank), b.aligned(1, rank));
    for (int64_t k = 1; k < results.size(); ++k) {
      for (int64_t d = b.sample(0).dim(); d < rank; ++d) results[k] = results[k].squeeze(1);
    }
    return results;
  }
  // The samples are further columns, so that a shared matrix is factorised once.
  results = solve(b.input(0), b.input(1).movedim(0, -2).flatten(-2));
  results[0] = results[0].unflatten(-1, {b.size(), b.sample(1).size(-1)}).movedim(-2, 0);
  for (int64_t k = 1; k < results.size(); ++k) {
    Shape shape = results[k].shape();
    shape.insert(0, b.size());
    results[k] = results[k].expand(shape);
  }
  return results;
}

}  // namespace retape::detail
