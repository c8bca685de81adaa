#include <cmath>

#include "composition.h"
#include "families.h"
#include "linalg/matrices.h"
#include "linalg/triangular.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"
#include "shapes_fit.h"

namespace retape {
namespace {

using detail::solve_with_triangle;

/// Replaces `factor`, which is a copy by columns, by L.
kernels::Failure factorise_in_place(const Tensor& factor) {
  detail::check_shapes_fit("cholesky", factor.size(-2) == factor.size(-1));
  return factor.numel() == 0 ? kernels::Failure() : kernels::cholesky.on(factor)(factor);
}

void check_definite(const char* op, const Tensor& a, const kernels::Failure& failure) {
  RETAPE_CHECK(!failure, LinAlgError,
               "{}: {} is not positive-definite, from its leading minor of order {} on; if "
               "rounding is the cause, add to its diagonal or use float64",
               op, detail::name_matrix(a, failure.matrix), failure.position);
}

/// L⁻* P L⁻¹ / 2, where P mirrors the lower triangle of L* g.
Tensor cholesky_backward(const Tensor& result, const Tensor& for_result, bool upper) {
  const Tensor factor = upper ? result : adjoint(result);
  const Tensor grad = upper ? adjoint(for_result) : for_result;
  const Tensor left =
      solve_with_triangle(factor, detail::mirror_lower(factor.matmul(grad)) * 0.5, true);
  return adjoint(solve_with_triangle(factor, adjoint(left), true));
}

struct Cholesky {
  static constexpr const char* name = "cholesky";
  static constexpr Batching batching = Batching::stacked;
  bool upper;

  Tensor forward(const Tensor& a) const {
    const Tensor factor = detail::copy_by_columns(upper ? a.mT() : a);
    check_definite(name, a, factorise_in_place(factor));
    return upper ? factor.mT() : factor;
  }
  static void save(Saver& saver) { saver.output(); }
  TensorList backward(const Context& c) const {
    return cholesky_backward(c.output(), c.grad(), upper);
  }
};

struct CholeskyWithInfo {
  static constexpr const char* name = "cholesky_ex";
  static constexpr int statistics = 1;
  static constexpr Batching batching = Batching::stacked;
  linalg::CholeskyExOptions options;

  TensorList forward(const Tensor& a) const {
    const Tensor factor = detail::copy_by_columns(options.upper ? a.mT() : a);
    const kernels::Failure failure = factorise_in_place(factor);
    if (options.check_errors) check_definite(name, a, failure);
    const Tensor info = a.new_zeros(detail::batch_of(a), {.dtype = int32});
    // A compiled function never replays a kernel that has failed, so it may miss this branch.
    if (failure) {
      const Tensor is_bad = ~(detail::diagonal_of(factor).real() > 0);
      info.copy_(where(is_bad.any(-1), is_bad.to(int32).argmax(-1) + 1, 0));
      factor.masked_fill_(detail::as_matrices(info > 0), NAN);
    }
    return {options.upper ? factor.mT() : factor, info};
  }
  static void save(Saver& saver) {
    saver.output(0);
    saver.output(1);
  }
  /// A matrix that failed gets zeros if the loss leaves it out, and otherwise NaN.
  TensorList backward(const Context& c) const {
    const Tensor has_failed = detail::as_matrices(c.output(1) > 0);
    const Tensor& grad = c.grad();
    const Tensor is_used = (grad != 0).any({-2, -1}, {.keepdim = true});
    const Tensor is_left_out = has_failed & ~is_used;
    const Tensor factor = where(is_left_out, detail::identities(grad.shape(), grad), c.output());
    return cholesky_backward(factor, grad, options.upper);
  }
};

}  // namespace

Tensor linalg::cholesky(const Tensor& a, const UpperOptions& options) {
  detail::check_square(Cholesky::name, a, detail::IfEmpty::takes_halves);
  return call(Cholesky{options.upper}, a);
}

linalg::CholeskyEx linalg::cholesky_ex(const Tensor& a, const CholeskyExOptions& options) {
  detail::check_square(CholeskyWithInfo::name, a, detail::IfEmpty::takes_halves);
  const TensorList results = call_all(CholeskyWithInfo{options}, InputList(a));
  return {results[0], results[1]};
}

Tensor cholesky_inverse(const Tensor& factor, const linalg::UpperOptions& options) {
  const auto body = [=](const Tensor& x) -> Tensor {
    detail::check_square("cholesky_inverse", x);
    detail::check_diagonal("cholesky_inverse", x);
    const Autocast full_precision(x.device(), {.enabled = false});
    const Tensor root = solve_with_triangle(options.upper ? adjoint(x) : x,
                                            detail::identities(x.shape(), x), false);
    return adjoint(root).matmul(root);
  };
  return detail::composed<"cholesky_inverse">(body, factor);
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
  OpFamily("linalg").add<Cholesky, CholeskyWithInfo>().add_composites(
      {"cholesky_solve", "cholesky_inverse"});
}

}  // namespace retape
