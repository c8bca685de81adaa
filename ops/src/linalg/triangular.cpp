#include "linalg/triangular.h"

#include "composition.h"
#include "families.h"
#include "linalg/matrices.h"
#include "products/gemm.h"
#include "retape/core/annex.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"

namespace retape {
namespace {

struct SolveTriangular {
  static constexpr const char* name = "solve_triangular";
  bool upper;
  bool unit;

  Tensor forward(const Tensor& a, const Tensor& b) const {
    Tensor x = detail::copy_right_side(name, a, b);
    if (x.numel() == 0) return x;
    const Tensor matrices = detail::lines_up(a, x) ? a : detail::in_batch(a, detail::batch_of(x));
    const auto solve = kernels::solve_triangular.on(x);
    if (detail::is_by_columns(matrices)) {
      solve(x, matrices, {upper, unit});
    } else {
      solve(x, matrices.contiguous().mT(), {!upper, unit, true});
    }
    return x;
  }
  static void save(Saver& saver) {
    saver.input(0);
    if (saver.wants(0)) saver.output();
  }
  TensorList backward(const Context& c) const {
    const Tensor for_b = call(SolveTriangular{!upper, unit}, adjoint(c.input(0)), c.grad());
    if (!c.wants(0)) return {Tensor(), for_b};
    const Tensor whole = (-for_b).matmul(adjoint(c.output()));
    return {upper ? whole.triu(unit ? 1 : 0) : whole.tril(unit ? -1 : 0), for_b};
  }
  TensorList tangent(const TangentContext& t) const {
    if (!t.has(0)) return call(*this, t.input(0), t.of(1));
    const Tensor step = upper ? t.of(0).triu(unit ? 1 : 0) : t.of(0).tril(unit ? -1 : 0);
    return call(*this, t.input(0), t.of(1) - step.matmul(t.output()));
  }
  TensorList batch(const BatchContext& b) const {
    return detail::solve_batch(b, [&](const Tensor& a, const Tensor& right) {
      return call_all(*this, InputList(a, right));
    });
  }
};

}  // namespace

Tensor detail::solve_with_triangle(const Tensor& a, const Tensor& b, bool upper, bool unit) {
  return call(SolveTriangular{upper, unit}, a, b);
}

void detail::check_diagonal(const char* op, const Tensor& a) {
  if (a.numel() == 0) return;
  const Tensor is_zero = in_all_samples(diagonal_of(a.detach()) == 0);
  if (!is_zero.any().item<bool>()) return;
  const auto first = is_zero.flatten().nonzero()[0].item<int64_t>() % (a.numel() / a.size(-2));
  fail<LinAlgError>("{}: {} is singular: element {} of its diagonal is zero", op,
                    name_matrix(a, first / a.size(-1)), first % a.size(-1));
}

Tensor linalg::solve_triangular(const Tensor& a, const Tensor& b,
                                const SolveTriangularOptions& options) {
  const auto [upper, left, unit] = options;
  detail::check_square(SolveTriangular::name, a);
  detail::check_right_side(SolveTriangular::name, a, b, left);
  Tensor x = left ? detail::solve_with_triangle(a, b, upper, unit)
                  : detail::solve_with_triangle(a.mT(), b.mT(), !upper, unit).mT();
  if (!unit && x.numel() > 0) detail::check_diagonal(SolveTriangular::name, a);
  return x;
}

TriangularSolve triangular_solve(const Tensor& b, const Tensor& a,
                                 const TriangularSolveOptions& options) {
  const auto body = [=](const Tensor& right, const Tensor& matrices) -> TensorList {
    constexpr const char* op = "triangular_solve";
    detail::check_square(op, matrices);
    detail::check_right_side(op, matrices, right);
    const Shape batch = detail::broadcast_batches(op, matrices, right);
    const Tensor x =
        detail::solve_with_triangle(options.transpose ? matrices.mT() : matrices, right,
                                    options.upper != options.transpose, options.unitriangular);
    if (!options.unitriangular && x.numel() > 0) detail::check_diagonal(op, matrices);
    return {x, detail::in_batch(matrices, batch).clone()};
  };
  const TensorList parts = detail::composed<"triangular_solve">(body, b, a);
  return {parts[0], parts[1]};
}

void detail::register_triangular_ops() {
  OpFamily("linalg").add<SolveTriangular>().add_composites({"triangular_solve"});
}

}  // namespace retape
