#include "retape/ops/linalg.h"

#include <cmath>
#include <complex>

#include "support/check.h"

namespace retape::testing {
namespace {

using namespace linalg;

Tensor doubles(const Nested& values) { return tensor(values, {.dtype = float64}); }

Tensor identity_like(const Tensor& square) {
  return eye(square.size(-1), square.options()).expand_as(square);
}

Tensor gradient_of(const Tensor& at, FunctionRef<Tensor(const Tensor&)> function) {
  const Tensor x = at.detach().requires_grad_();
  function(x).sum().backward();
  return x.grad();
}

/// Calls `check(draw, side, tolerance)` in each dtype, on both sides of the sizes at which the
/// CPU's own loops end. `draw` makes random matrices of about unit norm.
void for_each_kind(const auto& check) {
  manual_seed(0);
  for (const DType dtype : {float32, float64, complex64, complex128}) {
    for (const int64_t side : {1, 3, 12, 13, 16, 17, 70}) {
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

TEST_CASE("solutions satisfy their equations") {
  for_each_kind([](const auto& draw, int64_t n, Tolerance tolerance) {
    const Tensor noise = draw({2, n, n});
    const Tensor dominant = noise + 2 * identity_like(noise);
    const Tensor a = dominant.roll(1, -2);
    // More columns than one thread takes at a time, and a batch that only `b` has.
    for (const Tensor& b : {draw({n, 131}), draw({3, 1, n, 2})}) {
      for (const Tensor& matrices : {a, a.mT(), Tensor(a[0])}) {
        const Tensor image = matrices.matmul(solve(matrices, b));
        CHECK_CLOSE(image, b.expand_as(image), tolerance);
      }
    }
    const Tensor b = draw({2, n, n});
    CHECK_CLOSE(solve(a, b, {.left = false}).matmul(a), b, tolerance);
    CHECK_CLOSE(inv(a).matmul(a), identity_like(a), tolerance);
    CHECK_CLOSE(gradient_of(b, [&](const Tensor& x) { return solve(a, x).real(); }),
                solve(adjoint(a), ones_like(b)), tolerance);
    for (int form = 0; form < 16; ++form) {
      const SolveTriangularOptions options = {(form & 1) != 0, (form & 2) != 0, (form & 4) != 0};
      const Tensor stored = (form & 8) != 0 ? dominant.mT() : dominant;
      Tensor read = options.upper ? stored.triu() : stored.tril();
      if (options.unitriangular) read.diagonal(0, -2, -1).fill_(1);
      const Tensor x = solve_triangular(stored, b, options);
      CHECK_CLOSE(options.left ? read.matmul(x) : x.matmul(read), b, tolerance);
    }
  });
}

TEST_CASE("a Hermitian matrix is rebuilt from its factors, which come from one triangle") {
  for_each_kind([](const auto& draw, int64_t n, Tolerance tolerance) {
    const Tensor root = draw({2, n, n});
    const Tensor a = root.matmul(adjoint(root)) + identity_like(root);
    const Tensor junk_above = a + full_like(a, nan).triu(1);
    const Tensor lower = cholesky(junk_above);
    CHECK_SAME(lower, lower.tril());
    CHECK_CLOSE(lower.matmul(adjoint(lower)), a, tolerance);
    CHECK_CLOSE(cholesky(adjoint(junk_above), {.upper = true}), adjoint(lower), tolerance);
    CHECK_CLOSE(a.matmul(cholesky_solve(root, lower)), root, tolerance);

    const auto [values, vectors] = eigh(junk_above);
    CHECK_SAME(values, values.sort().values);
    CHECK_CLOSE(adjoint(vectors).matmul(vectors), identity_like(a), tolerance);
    CHECK_CLOSE((vectors * values.unsqueeze(-2)).matmul(adjoint(vectors)), a, tolerance);
    CHECK_CLOSE(eigvalsh(adjoint(junk_above), {.UPLO = 'U'}), values, tolerance);
    CHECK_CLOSE(slogdet(a).logabsdet / n, values.log().mean(-1), tolerance);
  });
}

TEST_CASE("any matrix is rebuilt from its QR and its SVD") {
  for_each_kind([](const auto& draw, int64_t n, Tolerance tolerance) {
    const auto check_orthonormal = [&](const Tensor& columns) {
      const Tensor products = adjoint(columns).matmul(columns);
      CHECK_CLOSE(products, identity_like(products), tolerance);
    };
    for (const Tensor& a : {draw({2, n, n + 2}), draw({2, n + 2, n})}) {
      for (const bool full : {false, true}) {
        const auto [q, r] = qr(a, {.mode = full ? QrMode::complete : QrMode::reduced});
        CHECK(q.size(-1) == (full ? a.size(-2) : n));
        check_orthonormal(q);
        CHECK_SAME(r, r.triu());
        CHECK_CLOSE(q.matmul(r), a, tolerance);
        CHECK_CLOSE(qr(a, {.mode = QrMode::r}).R, r.narrow(-2, 0, n), tolerance);

        const auto [u, values, vh] = svd(a, {.full_matrices = full});
        CHECK(u.size(-1) + vh.size(-2) == 2 * n + (full ? 2 : 0));
        check_orthonormal(u);
        check_orthonormal(adjoint(vh));
        CHECK_CLOSE((u.narrow(-1, 0, n) * values.unsqueeze(-2)).matmul(vh.narrow(-2, 0, n)), a,
                    tolerance);
        CHECK_CLOSE(svdvals(a), values.sort(-1, {.descending = true}).values, tolerance);
      }
    }
  });
}

TEST_CASE("a matrix whose panels the threads share is factorised too") {
  const OnHost on_host;
  manual_seed(0);
  constexpr int64_t n = 401;
  for (const Shape& shape : {Shape{n, n}, {2, n, n}}) {
    const Tensor root = randn(shape, {.dtype = shape.size() == 2 ? complex128 : float64}) / 40;
    const Tensor a = root.matmul(adjoint(root)) + identity_like(root);
    const Tensor lower = cholesky(a + full_like(a, nan).triu(1));
    CHECK_CLOSE(lower.matmul(adjoint(lower)), a, {0, 1e-13});
    const Tensor shuffled = a.index_select(-2, randperm(n));
    const Tensor b = root.narrow(-1, 0, 2);
    CHECK_CLOSE(shuffled.matmul(solve(shuffled, b)), b, {0, 1e-13});
  }
  const Tensor singular = eye(n);
  singular[{300, 300}] = 0;
  CHECK_ERROR(LinAlgError, "its pivot 300 is zero", inv(singular));
  CHECK_ERROR(LinAlgError, "minor of order 301", cholesky(singular));
  singular[{200, 100}] = nan;
  CHECK(det(singular).isnan().item<bool>());
}

TEST_CASE("a failure names the first batch element that has it") {
  for (const int64_t n : {3, 20}) {
    // Enough of them for several threads.
    const Tensor a = eye(n).repeat({2, n == 3 && get_default_device().is_cpu() ? 2000 : 20, 1, 1});
    a[{0, 7, 2, 2}] = 0;
    a[{1, 3, 1, 1}] = 0;
    const Tensor b = ones({n, 1});
    CHECK_ERROR(LinAlgError, "solve: batch element (0, 7) is singular", solve(a, b));
    CHECK_ERROR(LinAlgError, "inv: batch element 3 is singular", inv(a[1]));
    CHECK_ERROR(LinAlgError, "(0, 7) is not positive-definite, from its leading minor of order 3",
                cholesky(a));
    CHECK_ERROR(LinAlgError, "(0, 7) is singular: element 2", solve_triangular(a, b, {}));
    CHECK_ERROR(LinAlgError, "cholesky_solve: the matrix is singular",
                cholesky_solve(b, a[{0, 7}]));
    CHECK_ERROR(LinAlgError, "element 3 is singular",
                lstsq(a[1], b, {.driver = LstsqDriver::gels}));
    for (const double bad : {nan, -inf}) {
      const Tensor spoilt = eye(n).repeat({3, 1, 1});
      spoilt[{1, 2, 1}] = bad;
      CHECK_ERROR(LinAlgError, "batch element 1 is not positive", cholesky(spoilt));
      CHECK_ERROR(LinAlgError, "batch element 1 holds an infinity or NaN", eigh(spoilt));
      CHECK_ERROR(LinAlgError, "batch element 1 holds an infinity or NaN", svdvals(spoilt));
    }
  }
}

TEST_CASE("linear algebra refuses wrong operands") {
  CHECK_ERROR(ShapeError, "inv: expected square matrices, got shape (2, 3)", inv(ones({2, 3})));
  CHECK_ERROR(ShapeError, "qr: expected at least 2 dims", qr(ones(3)));
  CHECK_ERROR(DTypeError, "det: it is not defined for int64", det(tensor({{1, 2}, {3, 4}})));
  CHECK_ERROR(DTypeError, "not defined for float16", svd(ones({2, 2}, {.dtype = float16})));
  CHECK_ERROR(DTypeError, "float32 and float64", solve(eye(2), doubles({1, 2})));
  CHECK_ERROR(ShapeError, "as many rows in B as in A", solve(eye(2), ones({3, 1})));
  CHECK_ERROR(ShapeError, "holds vectors", solve(eye(2), ones(2), {.left = false}));
  CHECK_ERROR(ValueError, "UPLO must be", eigh(eye(2), {.UPLO = 'X'}));
  CHECK_ERROR(ValueError, "ord must be 1, 2 or infinity", matrix_norm(eye(2), 3));
  CHECK_ERROR(AutogradError, "is not unique", gradient_of(eye(3, 2), [](const Tensor& x) {
                return qr(x, {.mode = QrMode::complete}).Q;
              }));
  const Tensor hermitian = complex(doubles({{1, 2}, {2, 5}}), doubles({{0, 1}, {-1, 0}}));
  CHECK_ERROR(AutogradError, "depends on the phase",
              gradient_of(hermitian, [](const Tensor& x) { return eigh(x).eigenvectors.imag(); }));
}

TEST_CASE("empty matrices and batches give what the formulas imply") {
  CHECK_SAME(det(empty({2, 0, 0})), ones(2));
  CHECK_SAME(slogdet(empty({0, 0})).logabsdet, tensor(0.0));
  CHECK_SAME(qr(empty({2, 0}), {.mode = QrMode::complete}).Q, eye(2));
  CHECK_SAME(svd(empty({0, 3})).Vh, eye(3));
  CHECK_SAME(lstsq(empty({0, 2}), empty({0, 1})).solution, zeros({2, 1}));
  CHECK(solve(empty({0, 3, 3}), ones({3, 2})).shape() == Shape{0, 3, 2});
}

TEST_CASE("determinants have signs, and gradients where they are zero") {
  const Tensor a = doubles({{{0, 2}, {3, 1}}, {{1, 2}, {2, 4}}, {{0, 0}, {0, 0}}});
  CHECK_CLOSE(det(a), doubles({-6, 0, 0}));
  CHECK_CLOSE(slogdet(a).sign, doubles({-1, 0, 0}));
  CHECK_CLOSE(slogdet(a).logabsdet, doubles({std::log(6), -inf, -inf}));
  CHECK_CLOSE(gradient_of(a, [](const Tensor& x) { return det(x); }),
              doubles({{{1, -3}, {-2, 0}}, {{4, -2}, {-2, 1}}, {{0, 0}, {0, 0}}}));
  CHECK_CLOSE(
      gradient_of(a[1] * std::complex(0.0, 1.0), [](const Tensor& x) { return det(x).real(); }),
      doubles({{4, -2}, {-2, 1}}) * std::complex(0.0, -1.0));
  CHECK_CLOSE(slogdet(eye(100) * 1e-3).logabsdet, tensor(100 * std::log(1e-3)));
}

TEST_CASE("repeated eigenvalues and singular values have gradients") {
  CHECK_CLOSE(gradient_of(eye(3), [](const Tensor& x) { return eigvalsh(x); }), eye(3));
  CHECK_CLOSE(gradient_of(eye(3), [](const Tensor& x) { return svd(x).S; }), eye(3));
}

TEST_CASE("the further vectors of a full svd pass on the gradient of the space that they span") {
  // The normal of (x, y) is (-y, x) over its length, so this is y^2 / (x^2 + y^2).
  const auto share = [](const Tensor& x) { return svd(x).Vh.select(0, 1).select(0, 0).square(); };
  CHECK_CLOSE(gradient_of(doubles({{1, 2}}), share), doubles({{-8.0 / 25, 4.0 / 25}}));
  const auto one_of_two = [](const Tensor& x) { return svd(x).Vh.select(0, 2).select(0, 1); };
  CHECK_ERROR(AutogradError, "further vectors", gradient_of(doubles({{1, 2, 3}}), one_of_two));
}

TEST_CASE("least squares fits a line, and takes the shortest of many solutions") {
  const Tensor a = doubles({{1, 0}, {1, 1}, {1, 2}});
  for (const auto driver : {LstsqDriver::gels, LstsqDriver::gelsd}) {
    const Lstsq fit = lstsq(a, doubles({6, 0, 0}), {.driver = driver});
    CHECK_CLOSE(fit.solution, doubles({5, -3}));
    CHECK_CLOSE(fit.residuals, doubles({6}));
  }
  const Lstsq flat = lstsq(ones({3, 2}), full(3, 4.0), {.driver = LstsqDriver::gelsd});
  CHECK_CLOSE(flat.solution, full(2, 2.0));
  CHECK_SAME(flat.rank, tensor(1));
  CHECK(flat.residuals.numel() == 0);

  const Tensor scales = doubles({4, 0.1}).diag();
  CHECK_CLOSE(pinv(scales), doubles({0.25, 10}).diag());
  CHECK_CLOSE(pinv(scales, {.rtol = 0.05}), doubles({0.25, 0}).diag());
  CHECK_CLOSE(pinv(-scales, {.atol = 0.2, .hermitian = true}), doubles({-0.25, 0}).diag());
}

TEST_CASE("the exponential of a generator is its rotation, however large its neighbours are") {
  const Tensor angles = doubles({0, 1e-9, 0.3, 2, 100});
  const Tensor turn = doubles({{0, -1}, {1, 0}});
  const Tensor t = angles.view({-1, 1, 1});
  CHECK_CLOSE(matrix_exp(t * turn), t.cos() * eye(2) + t.sin() * turn, {0, 1e-13});
  const Tensor mixed = matrix_exp(stack({full({2, 2}, inf), eye(2)}));
  CHECK_FALSE(mixed[0].isfinite().any().item<bool>());
  CHECK_CLOSE(mixed[1], eye(2) * std::exp(1));
}

TEST_CASE("the gradient of an exponential is a corner of a larger exponential") {
  manual_seed(0);
  for (const DType dtype : {float64, complex128}) {
    const Tensor sizes = doubles({0.0, 0.1, 3.0}).view({3, 1, 1});
    const Tensor a = (randn({3, 5, 5}, {.dtype = dtype}) * sizes).requires_grad_();
    const Tensor seed = randn({3, 5, 5}, {.dtype = dtype});
    matrix_exp(a).backward({seed});
    const Tensor x = adjoint(a.detach());
    const Tensor whole = matrix_exp(cat({cat({x, seed}, 2), cat({zeros_like(x), x}, 2)}, 1));
    const Tensor size = whole.abs().amax({1, 2}, {.keepdim = true});
    CHECK_CLOSE(a.grad() / size, whole.slice(1, 0, 5).slice(2, 5) / size, {0, 1e-13});
  }
}

TEST_CASE("autocast leaves linear algebra in float32") {
  const Tensor a = tensor({{2.001, 0.5}, {0.5, 3.003}});
  const auto gradient = [&] {
    return gradient_of(a, [](const Tensor& x) {
      return cholesky(x) + inv(x) + lstsq(x, eye(2)).solution + matrix_exp(x) + qr(x).R;
    });
  };
  const Tensor plain = gradient();
  const Autocast mixed(a.device(), {.dtype = bfloat16});
  CHECK_CLOSE(gradient(), plain);
}

}  // namespace retape::testing
