#include "families.h"
#include "linalg/matrices.h"
#include "linalg/triangular.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"
#include "shapes_fit.h"

namespace retape {
namespace {

using detail::solve_with_triangle;

struct Cholesky {
  static constexpr const char* name = "cholesky";
  static constexpr Batching batching = Batching::stacked;
  bool upper;

  Tensor forward(const Tensor& a) const { return upper ? lower_of(a.mT()).mT() : lower_of(a); }
  static Tensor lower_of(const Tensor& a) {
    detail::check_shapes_fit(name, a.size(-2) == a.size(-1));
    Tensor factor = detail::copy_by_columns(a);
    if (a.numel() == 0) return factor;
    const kernels::Failure failure = kernels::cholesky.on(a)(factor);
    RETAPE_CHECK(!failure, LinAlgError,
                 "cholesky: {} is not positive-definite, from its leading minor of order {} on; if "
                 "rounding is the cause, add to its diagonal or use float64",
                 detail::name_matrix(a, failure.matrix), failure.position);
    return factor;
  }
  static void save(Saver& saver) { saver.output(); }
  /// L⁻* P L⁻¹ / 2, where P mirrors the lower triangle of L* g.
  TensorList backward(const Context& c) const {
    const Tensor factor = upper ? c.output() : adjoint(c.output());
    const Tensor grad = upper ? adjoint(c.grad()) : c.grad();
    const Tensor left =
        solve_with_triangle(factor, detail::mirror_lower(factor.matmul(grad)) * 0.5, true);
    return adjoint(solve_with_triangle(factor, adjoint(left), true));
  }
};

}  // namespace

Tensor linalg::cholesky(const Tensor& a, const UpperOptions& options) {
  detail::check_square(Cholesky::name, a, detail::IfEmpty::takes_halves);
  return call(Cholesky{options.upper}, a);
}

Tensor cholesky_solve(const Tensor& b, const Tensor& factor, const linalg::UpperOptions& options) {
  detail::check_square("cholesky_solve", factor);
  detail::check_right_side("cholesky_solve", factor, b);
  const Tensor lower = options.upper ? adjoint(factor) : factor;
  Tensor x = solve_with_triangle(adjoint(lower), solve_with_triangle(lower, b, false), true);
  if (x.numel() > 0) detail::check_diagonal("cholesky_solve", factor);
  return x;
}

void detail::register_cholesky_ops() {
  OpFamily("linalg").add<Cholesky>().add_composites({"cholesky_solve"});
}

}  // namespace retape
