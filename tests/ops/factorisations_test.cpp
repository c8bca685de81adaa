// The LU factors, eig, and the ops that are composed of factorisations and products.

#include <cmath>

#include "retape/func.h"
#include "retape/ops/linalg.h"
#include "support/check.h"

namespace retape::testing {
namespace {

using namespace linalg;

Tensor float64s(const Nested& values) { return tensor(values, {.dtype = float64}); }

/// Calls `check(draw, side, tolerance)` in each dtype, for the own loops and for LAPACK.
void in_each_dtype(const auto& check) {
  manual_seed(0);
  for (const DType dtype : {float32, float64, complex64, complex128}) {
    for (const int64_t side : {1, 4, 35}) {
      CAPTURE(dtype);
      CAPTURE(side);
      const auto draw = [&](const Shape& shape) {
        return randn(shape, {.dtype = dtype}) / std::sqrt(4.0 * static_cast<double>(side));
      };
      check(draw, side, to_real(dtype) == float32 ? Tolerance{0, 3e-5} : Tolerance{0, 1e-13});
    }
  }
}

}  // namespace

TEST_CASE("the LU factors of any shape multiply back to the matrix") {
  in_each_dtype([](const auto& draw, int64_t n, Tolerance tolerance) {
    for (const Tensor& a : {draw({2, n, n}), draw({2, n + 3, n}), draw({n, n + 3})}) {
      const auto [p, l, u] = lu(a);
      CHECK_CLOSE(p.matmul(l).matmul(u), a, tolerance);
      CHECK_SAME(l.tril(), l);
      CHECK_SAME(u.triu(), u);
      // Pivoting compares the sums of the sizes of the two parts.
      CHECK(l.abs().max().template item<double>() <= (a.is_complex() ? 1.5 : 1));
    }
  });
}

TEST_CASE("lu_solve solves on either side, and with the adjoint") {
  in_each_dtype([](const auto& draw, int64_t n, Tolerance tolerance) {
    const Tensor noise = draw({2, n, n});
    const Tensor a = (noise + 2 * eye(n, noise.options())).roll(1, -2);
    const auto [factors, pivots] = lu_factor(a);
    const Tensor b = draw({3, 1, n, n});
    const Tensor expected = b.expand({3, 2, n, n});
    for (const bool turned : {false, true}) {
      const Tensor matrix = turned ? adjoint(a) : a;
      CHECK_CLOSE(matrix.matmul(lu_solve(factors, pivots, b, {true, turned})), expected, tolerance);
      CHECK_CLOSE(lu_solve(factors, pivots, b, {false, turned}).matmul(matrix), expected,
                  tolerance);
    }
  });
}

TEST_CASE("lu takes a singular matrix, and bad pivots are refused") {
  const Tensor singular = float64s({{1, 2}, {2, 4}});
  CHECK_SAME(lu(singular).U, float64s({{2, 4}, {0, 0}}));
  CHECK_ERROR(LinAlgError, "lu_factor: the matrix is singular", lu_factor(singular));
  const auto with = [&](const Nested& rows) { return tensor(rows, {.dtype = int32}); };
  CHECK_ERROR(ValueError, "lu_solve: each pivot", lu_solve(singular, with({1, 3}), singular));
  CHECK_ERROR(ValueError, "lu_unpack: each pivot", lu_unpack(singular, with({0, 2})));
  CHECK_ERROR(ShapeError, "lu_unpack: pivots of shape", lu_unpack(singular, with({1, 2, 2})));
  CHECK_ERROR(DTypeError, "must be int32", lu_unpack(singular, tensor({1, 2})));
  CHECK(lu_unpack(singular, {}, {.unpack_pivots = false}).P.numel() == 0);
  CHECK(lu_unpack(singular, with({1, 2}), {.unpack_data = false}).L.numel() == 0);
  CHECK_SAME(lu(zeros({2, 0})).P, eye(2));
}

TEST_CASE("the factors of a tall matrix and their gradient need no square of its height") {
  manual_seed(0);
  const Tensor a = randn({100'000, 2}, {.requires_grad = true});
  lu_factor(a).LU.slice(0, 0, 2).triu().sum().backward();
  CHECK(a.grad().any(1).sum().item<int64_t>() == 2);
}

TEST_CASE("eig gives vectors of length 1 that the matrix only scales") {
  in_each_dtype([](const auto& draw, int64_t n, Tolerance tolerance) {
    const Tensor a = draw({2, n, n}).mT();
    const auto [values, vectors] = eig(a);
    CHECK(values.dtype() == to_complex(a.dtype()));
    CHECK_CLOSE(a.to(values.dtype()).matmul(vectors), vectors * values.unsqueeze(-2), tolerance);
    CHECK_CLOSE(vectors.norm(2, -2), ones_like(values.real()), tolerance);
    CHECK_CLOSE(eigvals(a).sum(-1), a.diagonal(0, -2, -1).sum(-1).to(values.dtype()), tolerance);
  });
  const Tensor quarter_turn = float64s({{0, -1}, {1, 0}});
  CHECK_CLOSE(eigvals(quarter_turn).imag(), float64s({1, -1}));
  CHECK_ERROR(LinAlgError, "eig: the matrix holds an infinity", eig(quarter_turn / 0));
}

TEST_CASE("eig's gradient refuses an arbitrary phase, and is NaN for arbitrary vectors") {
  const Tensor a = float64s({{1, -2}, {3, 1}}).requires_grad_();
  CHECK_ERROR(AutogradError, "phase", eig(a).eigenvectors.select(1, 0).imag().sum().backward());
  const Tensor unit = eye(2, {.dtype = float64, .requires_grad = true});
  CHECK_SAME(autograd::grad({eigvals(unit).real().sum()}, {unit})[0], unit.detach());
  const Tensor size = eig(unit).eigenvectors.abs().sum();
  CHECK(autograd::grad({size}, {unit})[0].isnan().any().item<bool>());
}

TEST_CASE("repeated values have a finite tangent if their vectors are not asked for") {
  const Tensor at = 2 * eye(3, {.dtype = float64});
  const Tensor direction = arange(9, {.dtype = float64}).view({3, 3});
  const auto slope_of = [&](Tensor (*values_of)(const Tensor&)) {
    return func::jvp([=](const Tensor& a) { return values_of(a).real().sum(); }, at, direction)
        .second;
  };
  CHECK_CLOSE(slope_of(svdvals), direction.trace());
  CHECK_CLOSE(slope_of(eigvals), direction.trace());
  CHECK_CLOSE(slope_of([](const Tensor& a) { return eigvalsh(a); }), direction.trace());
}

TEST_CASE("cholesky_ex tells where each matrix fails") {
  for (const DType dtype : {float32, complex128}) {
    for (const int64_t side : {6, 20, 390}) {
      // Only the CPU has a path of its own for the longest side.
      if (side > 20 && !get_default_device().is_cpu()) continue;
      CAPTURE(side);
      const Tensor a = eye(side, {.dtype = dtype}).repeat({4, 1, 1});
      a[{0, 4, 2}] = 2;
      a[{2, 1, 1}] = nan;
      a[{3, -1, -1}] = 0;
      const auto [factor, info] = cholesky_ex(a);
      CHECK_SAME(info, tensor({5, 0, 2, side}, {.dtype = int32}));
      CHECK_SAME(factor.isnan().all({1, 2}), info > 0);
      CHECK_SAME(factor[1], a[1]);
      CHECK_ERROR(LinAlgError, "cholesky_ex: batch element 0",
                  cholesky_ex(a, {.check_errors = true}));
    }
  }
}

TEST_CASE("a factor that failed spoils a gradient only if it is used") {
  const Tensor a = float64s({{{4}}, {{-1}}}).requires_grad_();
  const auto gradient_of_part = [&](int64_t count) {
    return autograd::grad({cholesky_ex(a).L.slice(0, 0, count).sum()}, {a})[0].flatten();
  };
  CHECK_SAME(gradient_of_part(1), float64s({0.25, 0}));
  CHECK_SAME(gradient_of_part(2), float64s({0.25, nan}));
}

TEST_CASE("cond and matrix_rank measure how near a matrix is to a singular one") {
  const Tensor a = float64s({{4, 0}, {0, -0.5}});
  CHECK_CLOSE(stack({cond(a), cond(a, -2), cond(a, 1), cond(a, "nuc")}),
              float64s({8, 0.125, 8, 4.5 * 2.25}));
  const Tensor singular = float64s({{1, 0}, {0, 0}});
  for (const double p : {2.0, 1.0, -1.0, inf, -inf}) CHECK_SAME(cond(singular, p), float64s(inf));
  for (const char* p : {"fro", "nuc"}) CHECK_SAME(cond(singular * 0, p), float64s(inf));
  CHECK_SAME(cond(a * nan, 1), float64s(nan));
  CHECK_ERROR(ShapeError, "cond: expected square", cond(ones({2, 3}), 1));

  CHECK_SAME(matrix_rank(stack({a, singular, ones_like(a), a * 0})), tensor({2, 1, 1, 0}));
  CHECK_SAME(matrix_rank(a, {.rtol = 0.2}), tensor(1));
  CHECK_SAME(matrix_rank(a, {.atol = 0.4, .hermitian = true}), tensor(2));
}

TEST_CASE("matrix_power takes any exponent, and logdet any determinant") {
  const Tensor step = tensor({{1, 1}, {1, 0}});
  CHECK_SAME(matrix_power(step, 50)[{0, 1}], tensor(12'586'269'025));
  CHECK_SAME(matrix_power(step, 0), eye(2, {.dtype = int64}));
  CHECK_SAME(matrix_power(-eye(2), INT64_MIN), eye(2));
  CHECK_ERROR(DTypeError, "matrix_power", matrix_power(step, -1));
  CHECK_CLOSE(logdet(float64s({{{2}}, {{0}}, {{-1}}})), float64s({std::log(2), -inf, nan}));
}

TEST_CASE("multi_dot chooses the cheap brackets") {
  // The other order would make a matrix of 2^36 elements.
  const Tensor column = ones({1 << 18, 1});
  CHECK_SAME(multi_dot({column, column.t(), column}), column * (1 << 18));
  CHECK_SAME(multi_dot({column.flatten(), column, column.t()}), column.flatten() * (1 << 18));
  CHECK_ERROR(ShapeError, "multi_dot: tensor 1", multi_dot({eye(2), ones(2), eye(2)}));
  CHECK_ERROR(ShapeError, "multi_dot: inner sizes", multi_dot({eye(2), eye(2), eye(3)}));
}

}  // namespace retape::testing
