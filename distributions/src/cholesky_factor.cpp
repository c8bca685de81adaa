#include "cholesky_factor.h"

#include "parameters.h"
#include "retape/core/function_ref.h"
#include "retape/ops/linalg.h"

namespace retape::detail {
namespace {

/// Hands `apply` each matrix once, with all the vectors that share it as columns. Broadcasting
/// would instead copy the matrix for each vector.
Tensor on_columns(const Tensor& matrices, const Tensor& vectors,
                  FunctionRef<Tensor(const Tensor& matrices, const Tensor& columns)> apply) {
  const int64_t length = vectors.size(-1);
  const int64_t missing = vectors.dim() - (matrices.dim() - 1);
  Shape own_sizes;
  Dims sharing;
  int64_t columns = 1;
  for (int64_t dim = 0; dim < vectors.dim() - 1; ++dim) {
    if (dim >= missing && matrices.size(dim - missing) != 1) {
      own_sizes.push_back(vectors.size(dim));
    } else {
      sharing.push_back(dim);
      columns *= vectors.size(dim);
    }
  }
  Dims last;
  for (int64_t dim = -sharing.size(); dim < 0; ++dim) last.push_back(dim);

  const Tensor moved = vectors.movedim(sharing, last);
  const Tensor result = apply(matrices.reshape(joined(own_sizes, {length, length})),
                              moved.reshape(joined(own_sizes, {length, columns})));
  return result.reshape(moved.shape()).movedim(last, sharing);
}

}  // namespace

Tensor correlated(const Tensor& factor, const Tensor& vectors) {
  return on_columns(factor, vectors, [](const Tensor& a, const Tensor& b) { return a.matmul(b); });
}

Tensor squared_mahalanobis(const Tensor& factor, const Tensor& vectors) {
  const Tensor whitened = on_columns(factor, vectors, [](const Tensor& a, const Tensor& b) {
    return linalg::solve_triangular(a.to(b.dtype()), b, {.upper = false});
  });
  return whitened.square().sum(-1);
}

}  // namespace retape::detail
