// A determinant is a polynomial, so it has derivatives of every order at every matrix. The usual
// formula, det(A) A⁻ᵀ, loses them at and near a singular one. Nothing here is differentiated
// through an inverse.

#include <cmath>

#include "families.h"
#include "linalg/lu.h"
#include "linalg/matrices.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"

namespace retape {
namespace {

using detail::as_matrices;
using detail::Lu;

/// Up to this side, a factorisation for each row costs no more than one SVD.
constexpr int64_t longest_side_by_rows = 16;

Tensor determinants_from(const Lu& lu) {
  const Shape batch = detail::batch_of(lu.factors);
  if (lu.factors.numel() == 0) return lu.factors.new_ones(batch);
  Tensor result = lu.factors.new_empty(batch);
  kernels::determinants.on(result)(result, lu.factors, lu.pivots);
  return result;
}

Tensor conjugated_cofactors(const Lu& lu, const Tensor& determinants) {
  const Tensor& factors = lu.factors;
  Tensor result = lu.solve("det", detail::identities(factors.shape(), factors), true);
  if (result.numel() == 0) return result;
  // A hook on saved tensors may hand them back in another layout.
  kernels::cofactors_from_inverse.on(result)(
      result, detail::is_by_columns(factors) ? factors : detail::copy_by_columns(factors),
      lu.pivots.contiguous(), determinants.contiguous());
  return result;
}

/// Versions of square matrices along a new dim, of which the i-th has its row i changed. A
/// determinant is linear in each row, so its derivatives are sums over such versions.
class RowByRow {
 public:
  explicit RowByRow(const Tensor& a)
      : is_changed_(eye(a.size(-1), {.dtype = bool_, .device = a.device()}).unsqueeze(-1)) {}

  Tensor replaced(const Tensor& a, const Tensor& rows) const {
    return where(is_changed_, rows.unsqueeze(-3), a.unsqueeze(-3));
  }
  Tensor cleared(const Tensor& a) const { return where(is_changed_, 0, a.unsqueeze(-3)); }

  /// The cofactors of a row do not depend on that row, so it is left out.
  Tensor sum(const Tensor& cofactors) const { return where(is_changed_, 0, cofactors).sum(-3); }

 private:
  Tensor is_changed_;
};

/// At row i and column j, the product of all the values but those two. The diagonal is zero.
Tensor products_without_pairs(const Tensor& values) {
  const auto without_pairs = [](const Tensor& x) {
    return as_matrices(x.sum(-1)) - x.unsqueeze(-1) - x.unsqueeze(-2);
  };
  const Tensor is_zero = values == 0;
  const Tensor logs = values.to(float64).masked_fill(is_zero, 1).log();
  const Tensor vanishes =
      (without_pairs(is_zero.to(float64)) > 0) | eye(values.size(-1), is_zero.options());
  return without_pairs(logs).exp().masked_fill(vanishes, 0).to(values.dtype());
}

/// The derivative of the cofactors in a direction, from the bases in which `a` is diagonal.
Tensor change_by_svd(const Tensor& a, const Tensor& direction) {
  // The SVD would throw at an infinity or NaN, where a gradient should only be NaN.
  const Tensor is_spoilt = as_matrices(~a.isfinite().all({-2, -1}));
  const auto [u, values, vh] = linalg::svd(a.masked_fill(is_spoilt, 0));
  const Tensor step = adjoint(u).matmul(direction).matmul(adjoint(vh));
  const Tensor others = products_without_pairs(values);
  const Tensor change =
      diag_embed((others * detail::diagonal_of(step).unsqueeze(-2)).sum(-1)) - others * step.mT();
  const Tensor phase = as_matrices(linalg::det(u.matmul(vh)).sgn());
  return (phase * u.conj().matmul(change).matmul(vh.conj())).masked_fill(is_spoilt, NAN);
}

// The next two ops are polynomials with real coefficients, and their Jacobians are symmetric. So a
// gradient is a derivative in the direction of the incoming one, at the conjugated inputs.

struct Cofactors {
  static constexpr const char* name = "cofactors";
  static constexpr Batching batching = Batching::stacked;

  static Tensor forward(const Tensor& a) {
    const Lu lu = Lu::of(a);
    return conjugated_cofactors(lu, determinants_from(lu)).conj();
  }
  static void save(Saver& saver) { saver.input(0); }
  static TensorList backward(const Context& c);
};

/// The derivative of the cofactors of its first input, in the direction of its second.
struct CofactorChange {
  static constexpr const char* name = "cofactor_change";
  static constexpr Batching batching = Batching::stacked;

  static Tensor forward(const Tensor& a, const Tensor& direction) {
    if (a.numel() == 0) return zeros_like(a);
    if (a.size(-1) > longest_side_by_rows) return change_by_svd(a, direction);
    const RowByRow rows(a);
    return rows.sum(Cofactors::forward(rows.replaced(a, direction)));
  }
  static void save(Saver& saver) {
    saver.input(0);
    saver.input(1);
  }
  static TensorList backward(const Context& c) {
    const Tensor a = c.input(0).conj();
    if (a.numel() == 0) return {zeros_like(a), zeros_like(a)};
    Tensor for_a;
    if (c.wants(0)) {
      const RowByRow rows(a);
      for_a = rows.sum(
          call(CofactorChange(), rows.replaced(a, c.input(1).conj()), rows.cleared(c.grad())));
    }
    return {std::move(for_a), c.wants(1) ? call(CofactorChange(), a, c.grad()) : Tensor()};
  }
};

TensorList Cofactors::backward(const Context& c) {
  return call(CofactorChange(), c.input(0).conj(), c.grad());
}

/// Both ops return the factors after their results.
template <int Results>
struct KeepsFactors {
  static constexpr int statistics = 2;

  static void save(Saver& saver) {
    saver.input(0);
    for (int output = 0; output < Results + statistics; ++output) saver.output(output);
  }
  static Lu factors(const Context& c) { return {c.output(Results), c.output(Results + 1)}; }
};

struct Determinant : KeepsFactors<1> {
  static constexpr const char* name = "det";
  static constexpr Batching batching = Batching::stacked;

  static TensorList forward(const Tensor& a) {
    const Lu lu = Lu::of(a);
    return {determinants_from(lu), lu.factors, lu.pivots};
  }
  static TensorList backward(const Context& c) {
    if (c.recording()) return as_matrices(c.grad()) * call(Cofactors(), c.input(0).conj());
    return conjugated_cofactors(factors(c), c.output()).mul_(as_matrices(c.grad()));
  }
};

/// U's diagonal, negated wherever rows were swapped, so that its product is the determinant.
Tensor signed_pivots(const Lu& lu) {
  Tensor diagonal = detail::diagonal_of(lu.factors);
  if (diagonal.numel() == 0) return diagonal;
  const Tensor unswapped = arange(1, diagonal.size(-1) + 1, lu.pivots.options());
  return where(lu.pivots == unswapped, diagonal, -diagonal);
}

struct LogDeterminant : KeepsFactors<2> {
  static constexpr const char* name = "slogdet";
  static constexpr Batching batching = Batching::stacked;

  static TensorList forward(const Tensor& a) {
    const Lu lu = Lu::of(a);
    const Tensor pivots = signed_pivots(lu);
    return {pivots.sgn().prod(-1), pivots.abs().log_().sum(-1), lu.factors, lu.pivots};
  }
  static TensorList backward(const Context& c) {
    const Tensor& a = c.input(0);
    Tensor scale = c.grad(1);
    if (a.is_complex()) scale = complex(scale, (c.grad(0) * c.output(0).conj()).imag());
    const Tensor scaled = detail::identities(a.shape(), a) * as_matrices(scale);
    return detail::solve_with_adjoint(a, factors(c), scaled, c.recording());
  }
};

}  // namespace

Tensor linalg::det(const Tensor& a) {
  detail::check_square(Determinant::name, a, detail::IfEmpty::takes_halves);
  return call(Determinant(), a);
}

linalg::Slogdet linalg::slogdet(const Tensor& a) {
  detail::check_square(LogDeterminant::name, a);
  const TensorList results = call_all(LogDeterminant(), InputList(a));
  return {results[0], results[1]};
}

Tensor logdet(const Tensor& a) {
  detail::check_square("logdet", a);
  const auto [sign, logarithm] = linalg::slogdet(a);
  return a.is_complex() ? sign.log() + logarithm : logarithm.masked_fill(sign < 0, NAN);
}

void detail::register_determinant_ops() {
  OpFamily("linalg").add<Determinant, Cofactors, CofactorChange, LogDeterminant>().add_composites(
      {"logdet"});
}

}  // namespace retape
