// The LU factors as results of their own, and solving with factors that the program has kept.

#include <algorithm>

#include "composition.h"
#include "families.h"
#include "linalg/matrices.h"
#include "linalg/triangular.h"
#include "products/gemm.h"
#include "reduction/fold.h"
#include "retape/ops/check_values.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"
#include "shapes_fit.h"

namespace retape {
namespace {

int64_t shorter_side(const Tensor& a) { return std::min(a.size(-2), a.size(-1)); }

bool has_pivots_for(const Tensor& factors, const Tensor& pivots) {
  Shape expected = detail::batch_of(factors);
  expected.push_back(shorter_side(factors));
  return pivots.shape() == expected;
}

void check_pivots(const char* op, const Tensor& factors, const Tensor& pivots,
                  const char* if_out_of_range) {
  RETAPE_CHECK(pivots.dtype() == int32, DTypeError,
               "{}: the pivots must be int32, as lu_factor gives them, got {}", op, pivots.dtype());
  RETAPE_CHECK(has_pivots_for(factors, pivots), ShapeError,
               "{}: pivots of shape {} do not belong to factors of shape {}", op, pivots.shape(),
               factors.shape());
  if (pivots.numel() == 0) return;
  detail::check_values((pivots >= 1) & (pivots <= factors.size(-2)), if_out_of_range);
}

/// For A = P L U, the row of A that each row of L U is, or else the other way round. Of the
/// factors it reads only the shape.
struct RowOrder {
  static constexpr const char* name = "row_order";
  static constexpr bool gives_constants = true;
  static constexpr Batching batching = Batching::stacked;
  bool inverse;

  Tensor forward(const Tensor& factors, const Tensor& pivots) const {
    detail::check_shapes_fit(name, has_pivots_for(factors, pivots) && pivots.dtype() == int32);
    Tensor order = detail::empty_vectors(factors, factors.size(-2), int64);
    if (order.numel() > 0) kernels::permutation.on(order)(order, pivots.contiguous(), inverse);
    return order;
  }
};

Tensor rows_in_order(Tensor x, const Tensor& order) {
  Tensor index = order.unsqueeze(-1);
  while (index.dim() < x.dim()) index = index.unsqueeze(0);
  while (x.dim() < index.dim()) x = x.unsqueeze(0);
  return x.take_along_dim(index, -2);
}

/// The gradient of L U, for square factors.
Tensor square_lu_backward(const Tensor& factors, const Tensor& grad) {
  const Tensor turned = adjoint(factors);
  const Tensor for_l = grad.tril(-1);
  const Tensor middle =
      for_l + turned.triu(1).matmul(for_l).tril(-1) + grad.triu().matmul(turned.tril()).triu();
  const Tensor left = detail::solve_with_triangle(turned, middle, true, true);
  return adjoint(detail::solve_with_triangle(factors, adjoint(left), true));
}

/// The square part decides one factor, and the rest of the other factor is a solve with it.
Tensor lu_backward(const Tensor& factors, const Tensor& grad) {
  if (factors.size(-2) == factors.size(-1)) return square_lu_backward(factors, grad);
  const bool is_wide = factors.size(-2) < factors.size(-1);
  const int64_t dim = is_wide ? -1 : -2;
  const Shape sizes = {shorter_side(factors), factors.size(dim) - shorter_side(factors)};
  const std::vector<Tensor> parts = factors.split(sizes, dim);
  const std::vector<Tensor> grads = grad.split(sizes, dim);
  const Tensor for_rest =
      is_wide ? detail::solve_with_triangle(adjoint(parts[0]), grads[1], true, true)
              : adjoint(detail::solve_with_triangle(parts[0], adjoint(grads[1]), true));
  const Tensor through_rest = is_wide ? for_rest.matmul(adjoint(parts[1])).tril(-1)
                                      : adjoint(parts[1]).matmul(for_rest).triu();
  return cat({square_lu_backward(parts[0], grads[0] - through_rest), for_rest}, dim);
}

struct LuFactorOp {
  static constexpr const char* name = "lu_factor";
  static constexpr int statistics = 1;
  static constexpr Batching batching = Batching::stacked;
  bool refuses_singular;

  TensorList forward(const Tensor& a) const {
    const Tensor factors = detail::copy_by_columns(a);
    const Tensor pivots = detail::empty_vectors(a, shorter_side(a), int32);
    if (a.numel() == 0) return {factors, pivots};
    const kernels::Failure failure = kernels::lu.on(a)(factors, pivots);
    RETAPE_CHECK(!failure || !refuses_singular, LinAlgError,
                 "lu_factor: {} is singular: its pivot {} is zero; lu takes such matrices",
                 detail::name_matrix(a, failure.matrix), failure.position - 1);
    return {factors, pivots};
  }
  static void save(Saver& saver) {
    saver.output(0);
    saver.output(1);
  }
  static TensorList backward(const Context& c) {
    const Tensor& factors = c.output(0);
    if (factors.numel() == 0) return c.grad();
    return rows_in_order(lu_backward(factors, c.grad()),
                         call(RowOrder{true}, factors, c.output(1)));
  }
};

linalg::Lu unpack_factors(const Tensor& packed, const Tensor& swaps,
                          const LuUnpackOptions& options) {
  const auto body = [=](const Tensor& factors, const Tensor& pivots) -> TensorList {
    const auto none = [&] { return factors.new_empty({0}); };
    const int64_t rows = factors.size(-2);
    Tensor p = none();
    if (options.unpack_pivots) {
      p = factors.new_zeros(detail::with_matrix(detail::batch_of(factors), rows, rows));
      if (p.numel() > 0) p.scatter_(-2, call(RowOrder{false}, factors, pivots).unsqueeze(-2), 1);
    }
    if (!options.unpack_data) return {p, none(), none()};
    const int64_t inner = shorter_side(factors);
    const Tensor l = factors.narrow(-1, 0, inner).tril(-1);
    detail::diagonal_of(l).fill_(1);
    return {p, l, factors.narrow(-2, 0, inner).triu()};
  };
  const TensorList parts = detail::composed<"lu_unpack">(body, packed, swaps);
  return {parts[0], parts[1], parts[2]};
}

/// X with A X = B, or with A* X = B.
Tensor solve_with_factors(const Tensor& factors, const Tensor& pivots, const Tensor& b,
                          bool with_adjoint) {
  using detail::solve_with_triangle;
  const Tensor order = call(RowOrder{with_adjoint}, factors, pivots);
  if (!with_adjoint) {
    const Tensor half = solve_with_triangle(factors, rows_in_order(b, order), false, true);
    return solve_with_triangle(factors, half, true);
  }
  const Tensor turned = adjoint(factors);
  const Tensor half = solve_with_triangle(turned, b, false);
  return rows_in_order(solve_with_triangle(turned, half, true, true), order);
}

}  // namespace

linalg::LuFactor linalg::lu_factor(const Tensor& a) {
  detail::check_matrices(LuFactorOp::name, a, detail::IfEmpty::takes_any);
  const TensorList results = call_all(LuFactorOp{true}, InputList(a));
  return {results[0], results[1]};
}

linalg::Lu linalg::lu(const Tensor& a) {
  detail::check_matrices("lu", a, detail::IfEmpty::takes_any);
  const TensorList results = call_all(LuFactorOp{false}, InputList(a));
  return unpack_factors(results[0], results[1], {});
}

LuUnpack lu_unpack(const Tensor& factors, const Tensor& pivots, const LuUnpackOptions& options) {
  RETAPE_CHECK(factors.dim() >= 2, ShapeError, "lu_unpack: expected at least 2 dims, got shape {}",
               factors.shape());
  // The pivots may then be absent, so the factors stand in for them.
  if (!options.unpack_pivots) return unpack_factors(factors, factors, options);
  check_pivots("lu_unpack", factors, pivots,
               "lu_unpack: each pivot must be the number of a row, counted from 1");
  return unpack_factors(factors, pivots, options);
}

Tensor linalg::lu_solve(const Tensor& factors, const Tensor& pivots, const Tensor& b,
                        const LuSolveOptions& options) {
  constexpr const char* op = "lu_solve";
  // As in PyTorch, 16-bit floats pass if there is nothing to solve for.
  detail::check_square(op, b.numel() == 0 ? detail::widen(factors) : factors,
                       detail::IfEmpty::takes_halves);
  detail::check_right_side(op, factors, b, options.left);
  detail::broadcast_batches(op, factors, b);
  check_pivots(op, factors, pivots,
               "lu_solve: each pivot must be the number of a row, counted from 1");
  if (options.left) return solve_with_factors(factors, pivots, b, options.adjoint);
  return adjoint(solve_with_factors(factors, pivots, adjoint(b), !options.adjoint));
}

void detail::register_lu_factor_ops() {
  OpFamily("linalg").add<LuFactorOp, RowOrder>().add_composites({"lu", "lu_unpack", "lu_solve"});
}

}  // namespace retape
