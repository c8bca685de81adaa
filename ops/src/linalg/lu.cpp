// Solving and inverting, by Gaussian elimination with partial pivoting.

#include "linalg/lu.h"

#include "families.h"
#include "linalg/matrices.h"
#include "products/gemm.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"
#include "shapes_fit.h"

namespace retape {
namespace {

using detail::Lu;

void check_regular(const char* op, const Lu& lu) {
  RETAPE_CHECK(!lu.failure, LinAlgError,
               "{}: {} is singular: its pivot {} is zero; lstsq and pinv take such matrices", op,
               detail::name_matrix(lu.factors, lu.failure.matrix), lu.failure.position - 1);
}

struct Solve {
  static constexpr const char* name = "solve";
  static constexpr int statistics = 2;
  bool refuses_singular = true;

  TensorList forward(const Tensor& a, const Tensor& b) const {
    const Lu lu = Lu::of(a);
    if (refuses_singular) check_regular(name, lu);
    return {lu.solve(name, b, false), lu.factors, lu.pivots};
  }
  static void save(Saver& saver) {
    saver.input(0);
    if (saver.wants(0)) saver.output(0);
    saver.output(1);
    saver.output(2);
  }
  static TensorList backward(const Context& c) {
    const Tensor for_b =
        detail::solve_with_adjoint(c.input(0), {c.output(1), c.output(2)}, c.grad(), c.recording());
    return {c.wants(0) ? (-for_b).matmul(adjoint(c.output())) : Tensor(), for_b};
  }
  TensorList tangent(const TangentContext& t) const {
    return call(*this, t.input(0), t.has(0) ? t.of(1) - t.of(0).matmul(t.output()) : t.of(1));
  }
  TensorList batch(const BatchContext& b) const {
    return detail::solve_batch(b, [&](const Tensor& a, const Tensor& right) {
      return call_all(*this, InputList(a, right));
    });
  }
};

struct Inverse {
  static constexpr const char* name = "inv";
  static constexpr Batching batching = Batching::stacked;

  static Tensor forward(const Tensor& a) {
    const Lu lu = Lu::of(a);
    check_regular(name, lu);
    return lu.solve(name, detail::identities(a.shape(), a), false);
  }
  static void save(Saver& saver) { saver.output(); }
  static TensorList backward(const Context& c) {
    const Tensor inverse = adjoint(c.output());
    return -inverse.matmul(c.grad()).matmul(inverse);
  }
  static TensorList tangent(const TangentContext& t) {
    return -t.output().matmul(t.of()).matmul(t.output());
  }
};

}  // namespace

Lu Lu::of(const Tensor& a) {
  detail::check_shapes_fit("the LU factorisation", a.size(-2) == a.size(-1));
  Lu lu{copy_by_columns(a), empty_vectors(a, a.size(-1), int32)};
  if (a.numel() > 0) lu.failure = kernels::lu.on(a)(lu.factors, lu.pivots);
  return lu;
}

Tensor Lu::solve(const char* op, const Tensor& b, bool adjoint) const {
  Tensor x = copy_right_side(op, factors, b);
  if (x.numel() == 0) return x;
  // A hook on saved tensors may hand them back in another layout.
  if (lines_up(factors, x) && is_by_columns(factors)) {
    kernels::lu_solve.on(x)(x, factors, pivots.contiguous(), adjoint);
  } else {
    kernels::lu_solve.on(x)(x, copy_by_columns(in_batch(factors, batch_of(x))),
                            empty_vectors(x, pivots.size(-1), int32).copy_(pivots), adjoint);
  }
  return x;
}

Tensor detail::solve_unchecked(const Tensor& a, const Tensor& b) {
  return call(Solve{false}, a, b);
}

Tensor detail::solve_with_adjoint(const Tensor& a, const Lu& lu, const Tensor& b, bool recording) {
  return recording ? solve_unchecked(adjoint(a), b) : lu.solve(Solve::name, b, true);
}

Tensor linalg::solve(const Tensor& a, const Tensor& b, const SolveOptions& options) {
  detail::check_square(Solve::name, a, detail::IfEmpty::takes_halves);
  if (detail::holds_vectors(a, b)) {
    RETAPE_CHECK(options.left, ShapeError,
                 "solve: B {} holds vectors for A {}, which X A = B does not take; unsqueeze it",
                 b.shape(), a.shape());
    const Tensor columns = b.unsqueeze(-1);
    detail::check_right_side(Solve::name, a, columns);
    return call(Solve(), a, columns).squeeze(-1);
  }
  detail::check_right_side(Solve::name, a, b, options.left);
  return options.left ? call(Solve(), a, b) : call(Solve(), a.mT(), b.mT()).mT();
}

Tensor linalg::inv(const Tensor& a) {
  detail::check_square(Inverse::name, a);
  return call(Inverse(), a);
}

void detail::register_lu_ops() { OpFamily("linalg").add<Solve, Inverse>(); }

}  // namespace retape
