#include "families.h"
#include "linalg/lu.h"
#include "linalg/matrices.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"

namespace retape {
namespace {

using detail::Lu;

/// U's diagonal, negated wherever rows were swapped, so that its product is the determinant.
Tensor signed_pivots(const Lu& lu) {
  Tensor diagonal = detail::diagonal_of(lu.factors);
  if (diagonal.numel() == 0) return diagonal;
  const Tensor unswapped = arange(1, diagonal.size(-1) + 1, lu.pivots.options());
  return where(lu.pivots == unswapped, diagonal, -diagonal);
}

/// Each matrix's A⁻* times its own number.
Tensor scaled_inverse_adjoint(const Tensor& a, const Lu& lu, const Tensor& numbers,
                              bool recording) {
  const Tensor scaled = detail::identities(a.shape(), a) * detail::as_matrices(numbers);
  return detail::solve_with_adjoint(a, lu, scaled, recording);
}

/// The determinant's derivative, which unlike det(A) A⁻ᵀ exists for a singular matrix too.
Tensor cofactors(const Tensor& a) {
  const auto [u, values, vh] = linalg::svd(a);
  const Tensor is_own = eye(a.size(-1), {.dtype = bool_, .device = a.device()});
  const Tensor others = where(is_own, 1, values.unsqueeze(-2)).prod(-1);
  const Tensor phase = detail::as_matrices(linalg::det(u.matmul(vh)));
  return phase * (u * others.unsqueeze(-2)).matmul(vh).conj();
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

  static TensorList forward(const Tensor& a) {
    const Lu lu = Lu::of(a);
    return {signed_pivots(lu).prod(-1), lu.factors, lu.pivots};
  }
  static TensorList backward(const Context& c) {
    const Tensor& a = c.input(0);
    const Tensor scale = c.grad() * c.output().conj();
    const Tensor is_singular = c.output() == 0;
    if (!is_singular.any().item<bool>()) {
      return scaled_inverse_adjoint(a, factors(c), scale, c.recording());
    }
    // Singular matrices are replaced by the identity before solving, because the solver's
    // infinities would turn second derivatives into NaN.
    const Tensor regular =
        where(detail::as_matrices(is_singular), detail::identities(a.shape(), a), a);
    const Tensor for_singular =
        detail::as_matrices(c.grad()[is_singular]) * cofactors(a[is_singular]).conj();
    return scaled_inverse_adjoint(regular, {}, scale, true).index_put({is_singular}, for_singular);
  }
};

struct LogDeterminant : KeepsFactors<2> {
  static constexpr const char* name = "slogdet";

  static TensorList forward(const Tensor& a) {
    const Lu lu = Lu::of(a);
    const Tensor pivots = signed_pivots(lu);
    return {pivots.sgn().prod(-1), pivots.abs().log_().sum(-1), lu.factors, lu.pivots};
  }
  static TensorList backward(const Context& c) {
    const Tensor& a = c.input(0);
    Tensor scale = c.grad(1);
    if (a.is_complex()) scale = complex(scale, (c.grad(0) * c.output(0).conj()).imag());
    return scaled_inverse_adjoint(a, factors(c), scale, c.recording());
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

void detail::register_determinant_ops() { OpFamily("linalg").add<Determinant, LogDeterminant>(); }

}  // namespace retape
