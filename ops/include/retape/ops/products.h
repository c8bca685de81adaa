#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "retape/core/api.h"
#include "retape/core/tensor.h"

namespace retape {

inline Tensor matmul(const Tensor& x, const Tensor& other) { return x.matmul(other); }
inline Tensor mm(const Tensor& x, const Tensor& other) { return x.mm(other); }
inline Tensor bmm(const Tensor& x, const Tensor& other) { return x.bmm(other); }
inline Tensor mv(const Tensor& x, const Tensor& other) { return x.mv(other); }
inline Tensor dot(const Tensor& x, const Tensor& other) { return x.dot(other); }
inline Tensor outer(const Tensor& x, const Tensor& other) { return x.outer(other); }
inline Tensor kron(const Tensor& x, const Tensor& other) { return x.kron(other); }
inline Tensor addmm(const Tensor& x, const Tensor& mat1, const Tensor& mat2,
                    const BetaAlphaOptions& options = {}) {
  return x.addmm(mat1, mat2, options);
}
inline Tensor baddbmm(const Tensor& x, const Tensor& batch1, const Tensor& batch2,
                      const BetaAlphaOptions& options = {}) {
  return x.baddbmm(batch1, batch2, options);
}
inline Tensor trace(const Tensor& x) { return x.trace(); }
inline Tensor cross(const Tensor& x, const Tensor& other, std::optional<int64_t> dim = {}) {
  return x.cross(other, dim);
}

/// The dot products along the last dims of the two.
inline Tensor inner(const Tensor& x, const Tensor& other) { return x.inner(other); }
/// The dot product with `x` conjugated.
inline Tensor vdot(const Tensor& x, const Tensor& other) { return x.vdot(other); }
/// beta * x + alpha * mv(mat, vec).
inline Tensor addmv(const Tensor& x, const Tensor& mat, const Tensor& vec,
                    const BetaAlphaOptions& options = {}) {
  return x.addmv(mat, vec, options);
}

/// Sums of products over the last `dims` dims of `a` and as many first ones of `b`.
RETAPE_API Tensor tensordot(const Tensor& a, const Tensor& b, int64_t dims = 2);
/// The same over any dims, which are paired in order. A dim of size 1 broadcasts.
RETAPE_API Tensor tensordot(const Tensor& a, const Tensor& b, const Dims& dims_a,
                            const Dims& dims_b);

/// Sums of products in Einstein's notation: `einsum("bij,bjk->bik", {a, b})`.
RETAPE_API Tensor einsum(std::string_view equation, const std::vector<Tensor>& operands);

/// Whether distances for p = 2 may come from a matrix product. That is faster, but in float64 only
/// right to about 1e-9 for some close points. The first mode allows it for more than 25 rows.
enum class CdistMode : uint8_t {
  use_mm_for_euclid_dist_if_necessary,
  use_mm_for_euclid_dist,
  donot_use_mm_for_euclid_dist,
};

struct CdistOptions {
  double p = 2;
  CdistMode compute_mode = CdistMode::use_mm_for_euclid_dist_if_necessary;
};

/// The p-norm distance from each row of `x1` to each row of `x2`.
RETAPE_API Tensor cdist(const Tensor& x1, const Tensor& x2, const CdistOptions& options = {});

}  // namespace retape
