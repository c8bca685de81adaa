#include "retape/ops/linalg.h"

#include "ops/samples/samples.h"

namespace retape::testing {
namespace {

using namespace linalg;

/// Matrices whose singular values are near 1, 2, 3 and so on, so far from zero and each other. The
/// rows are out of order, which makes elimination swap them.
Tensor spread(const Tensor& noise) {
  const Tensor steps = arange(1, noise.size(-1) + 1, {.dtype = float64});
  return (noise * 0.1 + eye(noise.size(-2), noise.size(-1), steps.options()) * steps).flip(-2);
}

Tensor regular(const Shape& shape) { return spread(reals(shape)); }
Tensor regular_complex(const Shape& shape) { return spread(complexes(shape)); }
Tensor dominant(const Tensor& noise) { return spread(noise).flip(-2); }

/// The ops that read one triangle give the gradient of a change that keeps the matrix Hermitian.
Tensor hermitian(const Tensor& a) { return (wide(a) + adjoint(wide(a))) / 2; }

// These three do not depend on the sign or the phase of a vector.

std::vector<Tensor> eigenpairs(const Tensor& a, const EighOptions& options) {
  const auto [values, vectors] = eigh(hermitian(a), options);
  return {values, vectors * vectors.narrow(-2, 0, 1).conj()};
}

std::vector<Tensor> singular_triples(const Tensor& a, const SvdOptions& options) {
  const auto [u, values, vh] = svd(wide(a), options);
  const int64_t count = values.size(-1);
  return {values, u.narrow(-1, 0, count).unsqueeze(-1) * vh.narrow(-2, 0, count).unsqueeze(-3)};
}

Tensor onto_further_vectors(const Tensor& a) {
  const Tensor further = svd(wide(a)).U.narrow(-1, a.size(-1), a.size(-2) - a.size(-1));
  return further.matmul(adjoint(further));
}

std::vector<Tensor> both(const auto& result) {
  const auto& [first, second] = result;
  return {first, second};
}

std::vector<Tensor> fit(const Tensor& a, const Tensor& b, LstsqDriver driver) {
  const Lstsq result = lstsq(wide(a), wide(b), {.driver = driver});
  return {result.solution, result.residuals};
}

}  // namespace

SAMPLES(linear_systems) {
  sample("solve", {regular({3, 3}), reals(3)}, OF(solve(wide(a), wide(b))));
  sample("solve", {regular({2, 1, 2, 2}), reals({2, 2, 3})}, OF(solve(wide(a), wide(b))));
  sample("solve", {regular({2, 2}), reals({2, 2, 1})}, OF(solve(wide(a), wide(b))));
  sample("solve", {regular_complex({3, 3}), complexes({2, 3})}, OF(solve(a, b, {.left = false})));
  sample("inv", {regular({2, 3, 3})}, OF(inv(wide(a))));
  sample("inv", {regular_complex({2, 2})}, OF(inv(a)));
  sample("solve_triangular", {dominant(reals({3, 3})), reals({2, 3, 2})},
         OF(solve_triangular(wide(a), wide(b), {.upper = true})));
  sample("solve_triangular", {dominant(complexes({2, 2, 2})), complexes({1, 2})},
         OF(solve_triangular(a, b, {.left = false})));
  sample("solve_triangular", {dominant(reals({3, 3})), reals({3, 1})},
         OF(solve_triangular(wide(a), wide(b), {.unitriangular = true})));
  sample("cholesky", {dominant(reals({2, 3, 3}))}, OF(cholesky(hermitian(a))));
  sample("cholesky", {dominant(complexes({3, 3}))}, OF(cholesky(hermitian(a), {.upper = true})));
  sample("cholesky_solve", {reals({3, 2}), dominant(reals({3, 3}))},
         OF(cholesky_solve(wide(a), wide(b))));
  sample("cholesky_solve", {complexes({2, 1}), dominant(complexes({2, 2}))},
         OF(cholesky_solve(a, b, {.upper = true})));
  sample("det", {regular({2, 3, 3})}, OF(det(wide(a))));
  sample("det", {regular_complex({2, 2})}, OF(det(a)));
  sample("slogdet", {regular({2, 3, 3})}, OF(slogdet(wide(a)).logabsdet));
  sample("slogdet", {regular_complex({2, 2})}, OF(both(slogdet(a))));
}

SAMPLES(decompositions) {
  sample("qr", {regular({2, 3, 2})}, OF(both(qr(wide(a)))));
  sample("qr", {regular({2, 2})}, OF(qr(wide(a), {.mode = QrMode::r}).R));
  sample("qr", {regular_complex({2, 3})}, OF(both(qr(a, {.mode = QrMode::complete}))));
  sample("qr", {regular_complex({3, 2})}, OF(both(qr(a))));
  sample("eigh", {dominant(reals({2, 3, 3}))}, OF(eigenpairs(a, {})));
  sample("eigh", {dominant(complexes({3, 3}))}, OF(eigenpairs(a, {.UPLO = 'U'})));
  sample("eigvalsh", {dominant(reals({3, 3}))}, OF(eigvalsh(hermitian(a))));
  sample("svd", {regular({2, 3, 2})}, OF(singular_triples(a, {})));
  sample("svd", {regular_complex({4, 2})}, OF(onto_further_vectors(a)));
  sample("svd", {regular({2, 2})}, OF(singular_triples(a, {})));
  sample("svd", {regular_complex({2, 3})}, OF(singular_triples(a, {.full_matrices = false})));
  sample("svdvals", {regular({2, 3})}, OF(svdvals(wide(a))));
  sample("pinv", {regular({2, 3, 2})}, OF(pinv(wide(a))));
  sample("pinv", {regular_complex({2, 3})}, OF(pinv(a)));
  sample("pinv", {dominant(reals({2, 2}))}, OF(pinv(hermitian(a), {.hermitian = true})));
  sample("pinv", {positive(3), positive(2)}, OF(pinv(outer(wide(a), wide(b)), {.rtol = 1e-4})));
  sample("lstsq", {regular({3, 2}), reals(3)}, OF(fit(a, b, LstsqDriver::gelsd)));
  sample("lstsq", {regular({3, 2}), reals({3, 2})}, OF(fit(a, b, LstsqDriver::gels)));
  sample("lstsq", {regular_complex({2, 3}), complexes(2)},
         OF(lstsq(a, b, {.driver = LstsqDriver::gels}).solution));
}

SAMPLES(matrix_functions) {
  sample("matrix_exp", {between(-1, 1, {2, 3, 3})}, OF(matrix_exp(a)));
  sample("matrix_exp", {complexes({2, 2})}, OF(matrix_exp(a)));
  sample("vector_norm", {reals({2, 3})}, OF(vector_norm(a, 3, 1)));
  sample("matrix_norm", {reals({2, 3, 2})}, OF(matrix_norm(a)));
  sample("matrix_norm", {regular({2, 3})}, OF(matrix_norm(a, -1)));
  sample("matrix_norm", {regular({2, 3})}, OF(matrix_norm(a, inf, {1, 0})));
  sample("matrix_norm", {regular({2, 3})}, OF(matrix_norm(wide(a), 2)));
  sample("diag_embed", {reals({2, 2})}, OF(diag_embed(a, -1, 2, 0)));
}

}  // namespace retape::testing
