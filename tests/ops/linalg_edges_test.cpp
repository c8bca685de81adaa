// Determinants at singular matrices, and decompositions with repeated values.

#include <cmath>
#include <complex>

#include "retape/ops/linalg.h"
#include "support/check.h"
#include "support/values.h"

namespace retape::testing {
namespace {

using MatrixFunction = Tensor (*)(const Tensor&);

/// The gradient of the sum, differentiated once more along each of the directions.
Tensor derivative_along(MatrixFunction function, const Tensor& at,
                        const std::vector<Tensor>& directions = {}) {
  const Tensor x = at.detach().requires_grad_();
  Tensor grad = autograd::grad({function(x).sum()}, {x}, {.create_graph = !directions.empty()})[0];
  for (const Tensor& direction : directions) {
    grad = autograd::grad({grad}, {x}, {.grad_outputs = {direction}, .create_graph = true})[0];
  }
  return grad.detach();
}

/// Holds the first three derivatives to central differences of the order below.
void check_smooth(MatrixFunction function, const Tensor& at, const Tensor& direction) {
  constexpr double step = 1e-5;
  const Tensor above = at + step * direction;
  const Tensor below = at - step * direction;
  CHECK_CLOSE((derivative_along(function, at).conj() * direction).real().sum(),
              (function(above) - function(below)).sum() / (2 * step), {1e-6, 1e-6});
  for (const size_t count : {1, 2}) {
    const std::vector<Tensor> fewer(count - 1, direction);
    const Tensor change =
        derivative_along(function, above, fewer) - derivative_along(function, below, fewer);
    CHECK_CLOSE(derivative_along(function, at, std::vector(count, direction)), change / (2 * step),
                {1e-5, 1e-5});
  }
}

Tensor diagonal_matrix(const Nested& values, DType dtype = float64) {
  return tensor(values, {.dtype = dtype}).diag();
}

Tensor best_of_rank_one(const Tensor& a) {
  const auto [u, values, vh] = linalg::svd(a);
  return (u.narrow(-1, 0, 1) * values[0]).matmul(vh.narrow(-2, 0, 1)).real();
}

Tensor onto_top_eigenvector(const Tensor& a) {
  const Tensor top = linalg::eigh((a + adjoint(a)) / 2).eigenvectors.slice(-1, -1);
  return top.matmul(adjoint(top)).real();
}

bool has_nan(const Tensor& x) { return x.isnan().any().item<bool>(); }

}  // namespace

TEST_CASE("the second derivative of a 2x2 determinant is the same at every matrix") {
  const Tensor all = leaf({{{1, 2}, {2, 4}}, {{0, 0}, {0, 0}}, {{1, 1}, {1, 1 + 1e-15}}});
  CHECK_CLOSE(derivative_along(linalg::det, all, {leaf({{1, 2}, {3, 4}}).expand_as(all)}),
              leaf({{4, -3}, {-2, 1}}).expand_as(all), {1e-15, 0});
}

TEST_CASE("a determinant's higher derivatives at zero are those of a polynomial") {
  const Tensor e = leaf({{1, 2, 0}, {0, 3, 1}, {2, 0, 1}});
  const Tensor cofactors = derivative_along(linalg::det, e);
  CHECK_SAME(derivative_along(linalg::det, zeros_like(e), {e}), zeros_like(e));
  CHECK_CLOSE(derivative_along(linalg::det, zeros_like(e), {e, e}), 2 * cofactors, {1e-14, 1e-14});
  CHECK_CLOSE(derivative_along(linalg::det, zeros_like(e), {e, e, e}), zeros_like(e), {0, 1e-14});
}

TEST_CASE("a determinant is smooth at singular matrices of any side") {
  manual_seed(0);
  const auto real_det = [](const Tensor& x) { return linalg::det(x).real(); };
  for (const DType dtype : {float64, complex128}) {
    for (const int64_t side : {4, 17}) {
      const Tensor noise = randn({2, side, side}, {.dtype = dtype}) / std::sqrt(side);
      for (const int64_t lacking : {0, 1, 2}) {
        INFO(dtype, " of side ", side, " lacking ", lacking);
        const Tensor a = (noise[0] / 4 + eye(side, noise.options())).flip(0);
        a.narrow(1, 1, lacking).zero_();
        check_smooth(real_det, a, noise[1]);
      }
    }
  }
  const Tensor spoilt = full({17, 17}, nan, {.dtype = float64});
  CHECK_SAME(derivative_along(linalg::det, spoilt, {ones_like(spoilt)}), spoilt);
}

TEST_CASE("a determinant and its cofactors leave the range only if they must") {
  for (const double size : {1e-30, 1e30}) {
    const Tensor a = tensor({{1.0, 2.0}, {3.0, 4.0}}) * size;
    CHECK_CLOSE(derivative_along(linalg::det, a), tensor({{4.0, -3.0}, {-2.0, 1.0}}) * size,
                {1e-5, 0});
    const Tensor graded = diagonal_matrix({size, size, 1 / size, 1 / size}, float32);
    CHECK_CLOSE(linalg::det(graded), tensor(1.0));
    CHECK_CLOSE(derivative_along(linalg::det, graded), graded.flip({0, 1}), {1e-5, 0});
  }
}

TEST_CASE("repeated values that a loss does not use leave it smooth") {
  CHECK_CLOSE(derivative_along(best_of_rank_one, diagonal_matrix({2, 0, 0})),
              leaf({{1, 1, 1}, {1, 0, 0}, {1, 0, 0}}));
  manual_seed(0);
  const auto top_singular = [](const Tensor& x) { return linalg::svdvals(x)[0].square(); };
  const auto top_eigen = [](const Tensor& x) {
    return linalg::eigvalsh(x + adjoint(x))[-1].square();
  };
  for (const DType dtype : {float64, complex128}) {
    for (const double rest : {0, 1}) {
      INFO(dtype, " with the other values ", rest);
      const Tensor square = diagonal_matrix({2, rest, rest}, dtype);
      const Tensor tall = pad(square, {0, 0, 0, 2});
      for (const Tensor& a : {square, tall, tall.mT()}) {
        check_smooth(best_of_rank_one, a, randn_like(a));
        check_smooth(top_singular, a, randn_like(a));
      }
      check_smooth(onto_top_eigenvector, square, randn_like(square));
      check_smooth(top_eigen, square, randn_like(square));
    }
  }
}

TEST_CASE("a null vector has a gradient if it is the only one") {
  manual_seed(0);
  const auto null_space = [](const Tensor& x) {
    const Tensor v = linalg::svd(x).Vh[1];
    return outer(v, v);
  };
  const Tensor square = diagonal_matrix({2, 0});
  check_smooth(null_space, square, randn_like(square));
  CHECK_CLOSE(derivative_along(null_space, pad(square, {0, 0, 0, 1})),
              leaf({{0, -1}, {0, 0}, {0, 0}}));
}

TEST_CASE("a gradient that depends on an arbitrary vector is NaN") {
  const Tensor a = diagonal_matrix({2, 0, 0});
  const auto one_of_two = [](const Tensor& x) { return linalg::eigh(x).eigenvectors.select(1, 0); };
  const auto rebuilt = [](const Tensor& x) {
    const auto [u, values, vh] = linalg::svd(x, {.full_matrices = false});
    return (u * values).matmul(vh);
  };
  CHECK(has_nan(derivative_along(one_of_two, a)));
  CHECK(has_nan(derivative_along(rebuilt, a)));
  CHECK(has_nan(derivative_along(rebuilt, a.narrow(1, 0, 2))));

  // The squares have no gradient at 0, but they do bend in this direction.
  const auto squares = [](const Tensor& x) { return linalg::eigvalsh(x).square(); };
  CHECK_CLOSE(derivative_along(squares, a), 2 * a);
  CHECK(has_nan(derivative_along(squares, a, {leaf({{0, 0, 0}, {0, 0, 1}, {0, 1, 0}})})));
}

}  // namespace retape::testing
