// The rank, the pseudo-inverse, and the solutions that it stands for.

#include <algorithm>
#include <limits>
#include <utility>

#include "composition.h"
#include "families.h"
#include "linalg/matrices.h"
#include "linalg/triangular.h"
#include "retape/core/layout.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"

namespace retape {
namespace {

using linalg::LstsqDriver;

/// Which of the singular values or eigenvalues count, and are not taken as zero.
Tensor exceeds_tolerance(const Tensor& values, const Tensor& atol, const Tensor& rtol) {
  const Tensor sizes = values.abs();
  return sizes > atol.maximum(rtol * sizes.amax(-1)).unsqueeze(-1);
}

/// It returns the inverse, then the rank and the singular values.
struct PseudoInverse {
  static constexpr const char* name = "pinv";
  static constexpr int statistics = 2;
  bool hermitian;

  TensorList forward(const Tensor& a, const Tensor& atol, const Tensor& rtol) const {
    const auto [u, values, vh] = decompose(a);
    if (a.numel() == 0) {
      return {zeros_like(a.mT()), a.new_zeros(detail::batch_of(a), {.dtype = int64}), values};
    }
    const Tensor counts = exceeds_tolerance(values, atol, rtol);
    const Tensor inverted = where(counts, values.reciprocal(), 0);
    return {(adjoint(vh) * inverted.unsqueeze(-2)).matmul(adjoint(u)), counts.sum(-1), values};
  }
  linalg::Svd decompose(const Tensor& a) const {
    if (!hermitian) return linalg::svd(a, {.full_matrices = false});
    const auto [values, vectors] = linalg::eigh(a);
    return {vectors, values, adjoint(vectors)};
  }
  static void save(Saver& saver) {
    saver.input(0);
    saver.output();
  }
  /// Golub and Pereyra's derivative, which holds as long as the rank stays the same.
  static TensorList backward(const Context& c) {
    const bool is_wide = c.input(0).size(-2) < c.input(0).size(-1);
    const auto tall = [&](const Tensor& x) { return is_wide ? adjoint(x) : x; };
    const Tensor a = tall(c.input(0));
    const Tensor p = tall(c.output());
    const Tensor gh = adjoint(tall(c.grad()));
    // The products are ordered so that none is a square matrix of the longer side.
    const Tensor ph = adjoint(p);
    const Tensor pg = p.matmul(gh);
    // The square of `p` may be out of range where the result is not, so one factor is scaled.
    const Tensor size = p.detach().abs().sum({-2, -1}, {.keepdim = true});
    const Tensor scale = size.masked_fill(size == 0, 1);
    const Tensor outside_range = (gh - a.matmul(pg)).matmul(p.matmul(ph / scale)) * scale;
    const Tensor outside_rows = pg - pg.matmul(p.matmul(a));
    return {tall(outside_range + ph.matmul(outside_rows - adjoint(pg))), Tensor(), Tensor()};
  }
  TensorList batch(const BatchContext& b) const {
    const int64_t rank = b.sample(0).dim() - 2;
    const Tensor a = b.batched(0);
    const Tensor atol = b.aligned(1, rank);
    const Tensor rtol = b.aligned(2, rank);
    return call_all(*this, InputList(a, atol, rtol));
  }
};

/// Checks a tolerance, and converts it to float64 on the device of the matrices.
Tensor tolerance(const char* op, const Tensor& given, const Tensor& a) {
  RETAPE_CHECK(!given.is_complex(), DTypeError, "{}: a tolerance must be real, got {}", op,
               given.dtype());
  RETAPE_CHECK(detail::broadcasts_to(given.shape(), detail::batch_of(a)), ShapeError,
               "{}: a tolerance of shape {} does not broadcast to the batch of {}", op,
               given.shape(), a.shape());
  return given.detach().to(a.device(), float64);
}

/// The absolute and the relative one, with their defaults.
std::pair<Tensor, Tensor> tolerances(const char* op, const Tensor& a,
                                     const linalg::PinvOptions& options) {
  const Tensor atol = tolerance(op, (*options.atol).defined() ? *options.atol : *Bound(0), a);
  if ((*options.rtol).defined()) return {atol, tolerance(op, *options.rtol, a)};
  const double epsilon = to_real(a.dtype()) == float32 ? std::numeric_limits<float>::epsilon()
                                                       : std::numeric_limits<double>::epsilon();
  const double rounding = epsilon * static_cast<double>(std::max(a.size(-2), a.size(-1)));
  return {atol, (atol <= 0).to(float64) * rounding};
}

TensorList pseudo_inverse(const Tensor& a, const linalg::PinvOptions& options) {
  const auto [atol, rtol] = tolerances(PseudoInverse::name, a, options);
  return call_all(PseudoInverse{options.hermitian}, InputList(a, atol, rtol));
}

Tensor solve_at_full_rank(const Tensor& a, const Tensor& b) {
  const bool is_wide = a.size(-2) < a.size(-1);
  const auto [q, r] = linalg::qr(is_wide ? adjoint(a) : a);
  detail::check_diagonal("lstsq with gels", r);
  return is_wide ? q.matmul(detail::solve_with_triangle(adjoint(r), b, false))
                 : detail::solve_with_triangle(r, adjoint(q).matmul(b), true);
}

TensorList least_squares(const Tensor& a, const Tensor& b, const linalg::LstsqOptions& options) {
  detail::check_matrices("lstsq", a);
  const bool has_vectors = detail::holds_vectors(a, b);
  const Tensor columns = has_vectors ? b.unsqueeze(-1) : b;
  detail::check_right_side("lstsq", a, columns);
  const Autocast full_precision(a.device(), {.enabled = false});

  const auto none = [&](DType dtype) { return a.new_empty({0}, {.dtype = dtype}); };
  linalg::Lstsq result{{}, {}, none(int64), none(to_real(a.dtype()))};
  if (options.driver == linalg::LstsqDriver::gels) {
    result.solution = solve_at_full_rank(a, columns);
  } else {
    // To LAPACK, a negative rcond means the default too.
    const double rcond = options.rcond.value_or(-1);
    const TensorList parts = pseudo_inverse(a, {.rtol = rcond >= 0 ? Bound(rcond) : Bound()});
    result.solution = parts[0].matmul(columns);
    result.rank = parts[1];
    if (options.driver != linalg::LstsqDriver::gelsy) result.singular_values = parts[2];
  }
  if (options.driver != linalg::LstsqDriver::gelsy && a.size(-2) > a.size(-1) &&
      !detail::holds_anywhere(result.rank != a.size(-1))) {
    const Tensor misses = a.matmul(result.solution) - columns;
    result.residuals = (misses * misses.conj()).real().sum(-2);
  } else {
    // The result is empty but on the tape, so that a loss can include the residuals in either case.
    result.residuals = result.solution.flatten().narrow(0, 0, 0).abs();
  }
  if (has_vectors) result.solution = result.solution.squeeze(-1);
  return {result.solution, result.residuals, result.rank, result.singular_values};
}

}  // namespace

Tensor linalg::pinv(const Tensor& a, const PinvOptions& options) {
  (options.hermitian ? detail::check_square : detail::check_matrices)(PseudoInverse::name, a, {});
  return pseudo_inverse(a, options)[0];
}

Tensor linalg::matrix_rank(const Tensor& a, const PinvOptions& options) {
  constexpr const char* op = "matrix_rank";
  // As in PyTorch, an empty tensor may have any dtype unless the default rtol needs its epsilon.
  const bool needs_epsilon = !(*options.rtol).defined();
  (options.hermitian ? detail::check_square : detail::check_matrices)(
      op, a, needs_epsilon ? detail::IfEmpty::no_other_dtype : detail::IfEmpty::takes_any);
  const auto [atol, rtol] = tolerances(op, a, options);
  if (a.numel() == 0) return a.new_zeros(detail::batch_of(a), {.dtype = int64});
  const Tensor values = options.hermitian ? eigvalsh(a.detach()) : svdvals(a.detach());
  return exceeds_tolerance(values, atol, rtol).sum(-1);
}

linalg::Lstsq linalg::lstsq(const Tensor& a, const Tensor& b, const LstsqOptions& options) {
  const TensorList parts = detail::composed<"lstsq">(
      [=](const Tensor& x, const Tensor& y) { return least_squares(x, y, options); }, a, b);
  return {parts[0], parts[1], parts[2], parts[3]};
}

void detail::register_least_squares_ops() {
  OpFamily("linalg").add<PseudoInverse>().add_composites({"lstsq", "matrix_rank"});
}

}  // namespace retape
