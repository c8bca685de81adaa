#include <cmath>

#include "composition.h"
#include "families.h"
#include "linalg/lu.h"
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

/// The dims that linalg::norm reduces with a given `ord`.
Dims dims_of_norm(const Tensor& a, const Dims& dims) {
  const int64_t count = dims.empty() ? a.dim() : dims.size();
  RETAPE_CHECK(count == 1 || count == 2, ShapeError,
               "norm: expected a vector or a matrix, or one or two dims, got shape {} and dims {}",
               a.shape(), dims);
  if (!dims.empty()) return dims;
  return count == 1 ? Dims{0} : Dims{0, 1};
}

enum class Condition : uint8_t { spectral, nuclear, frobenius, sums };

/// `p` matters for the spectral norm and for the sums along rows or columns.
Tensor condition_number(const Tensor& a, Condition kind, double p) {
  const bool needs_inverse = kind != Condition::spectral;
  (needs_inverse ? detail::check_square : detail::check_matrices)("cond", a,
                                                                  detail::IfEmpty::takes_any);
  if (a.numel() == 0) return a.new_zeros(detail::batch_of(a), {.dtype = to_real(a.dtype())});
  if (kind == Condition::spectral) {
    const Tensor values = linalg::svdvals(a);
    return values.select(-1, p > 0 ? 0 : -1) / values.select(-1, p > 0 ? -1 : 0);
  }
  if (kind == Condition::nuclear) {
    const Tensor values = linalg::svdvals(a);
    return (values.sum(-1) * values.reciprocal().sum(-1))
        .masked_fill(values.select(-1, -1) == 0, INFINITY);
  }
  const auto size_of = [&](const Tensor& x) {
    return kind == Condition::frobenius ? linalg::matrix_norm(x) : linalg::matrix_norm(x, p);
  };
  const auto is_finite = [](const Tensor& x) { return x.isfinite().all({-2, -1}); };
  const Tensor inverse = detail::solve_unchecked(a, detail::identities(a.shape(), a));
  return (size_of(a) * size_of(inverse)).masked_fill(is_finite(a) & ~is_finite(inverse), INFINITY);
}

Tensor composed_condition(const Tensor& a, Condition kind, double p = 0) {
  return detail::composed<"cond">([=](const Tensor& x) { return condition_number(x, kind, p); }, a);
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

Tensor linalg::norm(const Tensor& a, std::nullopt_t /*ord*/, const Dims& dims,
                    const ReduceOptions& options) {
  return vector_norm(a, 2, dims.empty() ? dims : dims_of_norm(a, dims), options);
}

Tensor linalg::norm(const Tensor& a, double ord, const Dims& dims, const ReduceOptions& options) {
  const Dims over = dims_of_norm(a, dims);
  return over.size() == 1 ? vector_norm(a, ord, over, options) : matrix_norm(a, ord, over, options);
}

Tensor linalg::norm(const Tensor& a, std::string_view ord, const Dims& dims,
                    const ReduceOptions& options) {
  return matrix_norm(a, ord, dims_of_norm(a, dims), options);
}

Tensor linalg::cond(const Tensor& a, double p) {
  RETAPE_CHECK(std::abs(p) == 1 || std::abs(p) == 2 || std::isinf(p), ValueError,
               "cond: p must be 1, 2 or infinity, or the negative of one, got {}", p);
  return composed_condition(a, std::abs(p) == 2 ? Condition::spectral : Condition::sums, p);
}

Tensor linalg::cond(const Tensor& a, std::string_view p) {
  RETAPE_CHECK(p == "fro" || p == "nuc", ValueError,
               R"(cond: p must be a number, "fro" or "nuc", got "{}")", p);
  return composed_condition(a, p == "fro" ? Condition::frobenius : Condition::nuclear);
}

void detail::register_matrix_norm_ops() {
  OpFamily("linalg").add_composites({"vector_norm", "matrix_norm", "cond"});
}

}  // namespace retape
