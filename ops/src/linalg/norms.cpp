#include <cmath>

#include "families.h"
#include "linalg/matrices.h"
#include "reduction/fold.h"
#include "reduction/norm.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"

namespace retape {
namespace {

/// Applies `norm` to the matrices in two dims of `a`, after moving those to the end.
template <class Norm>
Tensor of_matrices(const Tensor& a, const Dims& dims, const ReduceOptions& options, Norm norm) {
  RETAPE_CHECK(a.dim() >= 2 && dims.size() == 2, ShapeError,
               "matrix_norm: expected two dims of a matrix, got shape {} and dims {}", a.shape(),
               dims);
  const detail::Reduced reduced("matrix_norm", a.shape(), dims, options.keepdim);
  const Tensor matrices = detail::in_norm_dtype(a, options).movedim(dims, {-2, -1});
  Tensor result = norm(matrices);
  for (int64_t d = 0; options.keepdim && d < a.dim(); ++d) {
    if (reduced.contains(d)) result = result.unsqueeze(d);
  }
  return result;
}

}  // namespace

Tensor linalg::vector_norm(const Tensor& x, double ord, const Dims& dims,
                           const ReduceOptions& options) {
  return x.norm(ord, dims, options);
}

Tensor linalg::matrix_norm(const Tensor& a, std::string_view ord, const Dims& dims,
                           const ReduceOptions& options) {
  RETAPE_CHECK(ord == "fro" || ord == "nuc", ValueError,
               R"(matrix_norm: ord must be a number, "fro" or "nuc", got "{}")", ord);
  return of_matrices(a, dims, options, [&](const Tensor& matrices) {
    return ord == "fro" ? matrices.norm(2, {-2, -1}) : svdvals(matrices).sum(-1);
  });
}

Tensor linalg::matrix_norm(const Tensor& a, double ord, const Dims& dims,
                           const ReduceOptions& options) {
  const double kind = std::abs(ord);
  RETAPE_CHECK(kind == 1 || kind == 2 || std::isinf(kind), ValueError,
               "matrix_norm: ord must be 1, 2 or infinity, or the negative of one, got {}", ord);
  return of_matrices(a, dims, options, [&](const Tensor& matrices) {
    const Tensor sizes = kind == 2 ? svdvals(matrices) : matrices.norm(1, kind == 1 ? -2 : -1);
    if (ord < 0) return sizes.amin(-1);
    return sizes.size(-1) == 0 ? sizes.sum(-1) : sizes.amax(-1);
  });
}

void detail::register_matrix_norm_ops() {
  OpFamily("linalg").add_composites({"vector_norm", "matrix_norm"});
}

}  // namespace retape
