#include "retape/ops/linalg.h"

#include "ops/samples/entry.h"

namespace retape::testing {
namespace {

using namespace linalg;

/// Matrices whose singular values are near 1, 2, 3 and so on, so far from zero and each other. The
/// rows are out of order, which makes elimination swap them.
Tensor well_conditioned(const Tensor& noise) {
  const Tensor steps = arange(1, noise.size(-1) + 1, {.dtype = float64});
  return (noise * 0.1 + eye(noise.size(-2), noise.size(-1), steps.options()) * steps).flip(-2);
}

Tensor regular(const Shape& shape) { return well_conditioned(reals(shape)); }
Tensor regular_complex(const Shape& shape) { return well_conditioned(complexes(shape)); }
Tensor dominant(const Tensor& noise) { return well_conditioned(noise).flip(-2); }

/// An op that reads one triangle returns the gradient for a Hermitian change of its input. Finite
/// differences agree with that only if the input is made Hermitian inside the call.
Tensor hermitian(const Tensor& a) { return (wide(a) + adjoint(wide(a))) / 2; }

// The sign or phase of an eigenvector or singular vector is arbitrary, so the next three functions
// return products in which it cancels.

std::vector<Tensor> eigenpairs(const Tensor& a, const EighOptions& options) {
  const auto [values, vectors] = eigh(hermitian(a), options);
  return {values, vectors * vectors.narrow(-2, 0, 1).conj()};
}

std::vector<Tensor> singular_triples(const Tensor& a, const SvdOptions& options) {
  const auto [u, values, vh] = svd(wide(a), options);
  const int64_t count = values.size(-1);
  return {values, u.narrow(-1, 0, count).unsqueeze(-1) * vh.narrow(-2, 0, count).unsqueeze(-3)};
}

/// Its values are a real one and a conjugate pair.
Tensor spiral() {
  return tensor({{1, -2, 0}, {2, 1, 0}, {0, 0, 3}}, {.dtype = float64}) + reals({3, 3}) * 0.1;
}

/// The order of complex values is arbitrary too.
Tensor order_of(const Tensor& values) { return (values.real() + values.imag() / 4).argsort(); }

Tensor in_order(const Tensor& values) { return values.gather(-1, order_of(values)); }

std::vector<Tensor> general_eigenpairs(const Tensor& a) {
  const auto [values, vectors] = eig(wide(a));
  const Tensor turned = vectors * vectors.narrow(-2, 0, 1).conj();
  return {in_order(values), turned.take_along_dim(order_of(values).unsqueeze(-2), -1)};
}

Tensor onto_further_vectors(const Tensor& a) {
  const Tensor further = svd(wide(a)).U.narrow(-1, a.size(-1), a.size(-2) - a.size(-1));
  return further.matmul(adjoint(further));
}

Tensor gradient_of_det(const Tensor& a) {
  const GradMode on(true);
  const Tensor x = a.clone().requires_grad_();
  return autograd::grad({det(x).real()}, {x}, {.create_graph = true})[0];
}

std::vector<Tensor> both(const auto& result) {
  const auto& [first, second] = result;
  return {first, second};
}

std::vector<Tensor> fit(const Tensor& a, const Tensor& b, LstsqDriver driver) {
  const Lstsq result = lstsq(wide(a), wide(b), {.driver = driver});
  return {result.solution, result.residuals};
}

Tensor squares(Arguments& any) { return any.reals({2, 3, 3}); }
Tensor rectangles(Arguments& any) { return any.reals(any.flag() ? Shape{2, 3, 4} : Shape{4, 3}); }
EighOptions triangle(Arguments& any) { return {static_cast<char>(any.integer('U'))}; }

std::vector<Tensor> all_of(const Svd& parts) { return {parts.U, parts.S, parts.Vh}; }
std::vector<Tensor> all_of(const Lu& parts) { return {parts.P, parts.L, parts.U}; }

Tensor pivots(const Nested& rows) { return tensor(rows, {.dtype = int32}); }
Tensor pivots(Arguments& any, const Shape& shape) { return (any.indices(shape, 3) + 1).to(int32); }

/// Its lower triangle is that of a positive-definite matrix, unless it is mutated.
Tensor definite(Arguments& any) { return any.fractions({2, 3, 3}) + 2 * eye(3); }

}  // namespace

OP(solve, Operands::small) {
  SAMPLE((regular({3, 3}), reals(3)), solve(wide(a), wide(b)));
  SAMPLE((regular({2, 1, 2, 2}), reals({2, 2, 3})), solve(wide(a), wide(b)));
  SAMPLE((regular({2, 2}), reals({2, 2, 1})), solve(wide(a), wide(b)));
  SAMPLE((regular_complex({3, 3}), complexes({2, 3})), solve(a, b, {.left = false}));
  WILD(solve(squares(any), any.reals({3, 3}), {any.flag()}));
  WILD(solve(squares(any), any.reals(3)));
  WILD(solve(any.complexes({14, 14}), any.complexes({2, 14, 3})));
}

OP(inv, Operands::small) {
  SAMPLE((regular({2, 3, 3})), inv(wide(a)));
  SAMPLE((regular_complex({2, 2})), inv(a));
  WILD(inv(squares(any)));
  WILD(inv(any.reals({14, 14})));
}

OP(solve_triangular, Operands::small) {
  SAMPLE((dominant(reals({3, 3})), reals({2, 3, 2})),
         solve_triangular(wide(a), wide(b), {.upper = true}));
  SAMPLE((dominant(complexes({2, 2, 2})), complexes({1, 2})),
         solve_triangular(a, b, {.left = false}));
  SAMPLE((dominant(reals({3, 3})), reals({3, 1})),
         solve_triangular(wide(a), wide(b), {.unitriangular = true}));
  WILD(solve_triangular(squares(any), any.reals({3, 3}), {any.flag(), any.flag(), any.flag()}));
}

OP(cholesky, Operands::small) {
  SAMPLE((dominant(reals({2, 3, 3}))), cholesky(hermitian(a)));
  SAMPLE((dominant(complexes({3, 3}))), cholesky(hermitian(a), {.upper = true}));
  WILD(cholesky(definite(any), {any.flag()}));
  WILD(cholesky(any.fractions({1, 1})));
}

OP(cholesky_solve, Operands::small) {
  SAMPLE((reals({3, 2}), dominant(reals({3, 3}))), cholesky_solve(wide(a), wide(b)));
  SAMPLE((complexes({2, 1}), dominant(complexes({2, 2}))), cholesky_solve(a, b, {.upper = true}));
  WILD(cholesky_solve(any.reals({3, 4}), squares(any), {any.flag()}));
}

OP(cholesky_ex, Operands::small) {
  SAMPLE((dominant(reals({2, 3, 3}))), both(cholesky_ex(hermitian(a))));
  SAMPLE((dominant(complexes({2, 2}))), cholesky_ex(hermitian(a), {.upper = true}).L);
  WILD(both(cholesky_ex(squares(any), {any.flag(), any.flag()})));
}

OP(cholesky_inverse, Operands::small) {
  SAMPLE((dominant(reals({2, 3, 3}))), cholesky_inverse(wide(a)));
  SAMPLE((dominant(complexes({2, 2}))), cholesky_inverse(a, {.upper = true}));
  WILD(cholesky_inverse(squares(any), {any.flag()}));
}

OP(triangular_solve, Operands::small) {
  SAMPLE((reals({2, 3, 1}), dominant(reals({3, 3}))), both(triangular_solve(wide(a), wide(b))));
  SAMPLE((complexes({2, 1}), dominant(complexes({2, 2}))),
         triangular_solve(a, b, {.upper = false, .transpose = true}).solution);
  WILD(both(
      triangular_solve(any.reals({3, 4}), squares(any), {any.flag(), any.flag(), any.flag()})));
}

OP(lu_factor, Operands::small) {
  SAMPLE((regular({2, 3, 3})), both(lu_factor(wide(a))));
  SAMPLE((regular_complex({3, 2})), lu_factor(a).LU);
  SAMPLE((regular_complex({2, 3})), lu_factor(a).LU);
  WILD(both(lu_factor(rectangles(any))));
}

OP(lu, Operands::small) {
  SAMPLE((regular({2, 3, 2})), all_of(lu(wide(a))));
  WILD(all_of(lu(rectangles(any))));
}

OP(lu_unpack, Operands::small) {
  SAMPLE((reals({2, 3, 2}), pivots({{3, 3}, {2, 2}})), all_of(lu_unpack(wide(a), b)));
  WILD(all_of(lu_unpack(any.reals({3, 4}), pivots(any, 3), {any.flag(), any.flag()})));
}

OP(lu_solve, Operands::small) {
  SAMPLE((dominant(reals({3, 3})), pivots({3, 3, 3}), reals({2, 3, 1})),
         lu_solve(wide(a), b, wide(c)));
  SAMPLE((dominant(complexes({2, 2, 2})), pivots({{2, 2}, {1, 2}}), complexes({1, 2})),
         lu_solve(a, b, c, {.left = false}));
  WILD(lu_solve(squares(any), pivots(any, {2, 3}), any.reals({3, 3}), {any.flag(), any.flag()}));
}

OP(row_order, Operands::small) {
  // This op has no function of its own.
  SAMPLE((reals({3, 3}), pivots({2, 3, 3})), lu_unpack(wide(a), b).P);
}

OP(logdet, Operands::small) {
  SAMPLE((dominant(reals({2, 3, 3}))), logdet(wide(a)));
  SAMPLE((dominant(complexes({2, 2}))), logdet(a));
  WILD(logdet(squares(any)));
}

OP(det, Operands::small) {
  SAMPLE((regular({2, 3, 3})), det(wide(a)));
  SAMPLE((regular_complex({2, 2})), det(a));
  WILD(det(squares(any)));
}

// The next two ops have no function of their own. Only the backwards of det run them.

OP(cofactors, Operands::small) { SAMPLE((regular({3, 3})), det(wide(a))); }

OP(cofactor_change, Operands::small) {
  SAMPLE((regular({3, 3}), reals({3, 3})), gradient_of_det(wide(a)) * b);
  SAMPLE((regular_complex({3, 3})), gradient_of_det(a));
}

OP(slogdet, Operands::small) {
  SAMPLE((regular({2, 3, 3})), slogdet(wide(a)).logabsdet);
  SAMPLE((regular_complex({2, 2})), both(slogdet(a)));
  WILD(both(slogdet(any.complexes({2, 3, 3}))));
}

OP(qr, Operands::small) {
  SAMPLE((regular({2, 3, 2})), both(qr(wide(a))));
  SAMPLE((regular({2, 2})), qr(wide(a), {.mode = QrMode::r}).R);
  SAMPLE((regular_complex({2, 3})), both(qr(a, {.mode = QrMode::complete})));
  SAMPLE((regular_complex({3, 2})), both(qr(a)));
  WILD(both(qr(rectangles(any), {any.choice(QrMode::r)})));
}

OP(eigh, Operands::small) {
  SAMPLE((dominant(reals({2, 3, 3}))), eigenpairs(a, {}));
  SAMPLE((dominant(complexes({3, 3}))), eigenpairs(a, {.UPLO = 'U'}));
  WILD(both(eigh(squares(any), triangle(any))));
}

OP(eigvalsh, Operands::small) {
  SAMPLE((dominant(reals({3, 3}))), eigvalsh(hermitian(a)));
  WILD(eigvalsh(any.complexes({3, 3}), triangle(any)));
}

OP(eig, Operands::small) {
  SAMPLE((spiral()), general_eigenpairs(a));
  SAMPLE((dominant(complexes({2, 2, 2}))), general_eigenpairs(a));
  WILD(both(eig(squares(any))));
}

OP(eigvals, Operands::small) {
  SAMPLE((spiral()), in_order(eigvals(wide(a))));
  WILD(eigvals(any.complexes({2, 3, 3})));
}

OP(svd, Operands::small) {
  SAMPLE((regular({2, 3, 2})), singular_triples(a, {}));
  SAMPLE((regular_complex({4, 2})), onto_further_vectors(a));
  SAMPLE((regular({2, 2})), singular_triples(a, {}));
  SAMPLE((regular_complex({2, 3})), singular_triples(a, {.full_matrices = false}));
  WILD(all_of(svd(rectangles(any), {any.flag()})));
}

OP(svdvals, Operands::small) {
  SAMPLE((regular({2, 3})), svdvals(wide(a)));
  WILD(svdvals(any.complexes({2, 3, 4})));
}

OP(resolvent, Operands::small) {
  // This op has no function of its own. Only the backwards of eigh and svd run it.
  SAMPLE((dominant(reals({2, 2}))), eigenpairs(a, {}));
}

OP(pinv, Operands::small) {
  SAMPLE((regular({2, 3, 2})), pinv(wide(a)));
  SAMPLE((regular_complex({2, 3})), pinv(a));
  SAMPLE((dominant(reals({2, 2}))), pinv(hermitian(a), {.hermitian = true}));
  SAMPLE((positive(3), positive(2)), pinv(outer(wide(a), wide(b)), {.rtol = 1e-4}));
  WILD(pinv(rectangles(any), {any.or_none(any.fractions({})), any.real(1e-3)}));
  WILD(pinv(squares(any), {.hermitian = true}));
}

OP(lstsq, Operands::small) {
  SAMPLE((regular({3, 2}), reals(3)), fit(a, b, LstsqDriver::gelsd));
  SAMPLE((regular({3, 2}), reals({3, 2})), fit(a, b, LstsqDriver::gels));
  SAMPLE((regular_complex({2, 3}), complexes(2)),
         lstsq(a, b, {.driver = LstsqDriver::gels}).solution);
  WILD(lstsq(any.reals({2, 4, 3}), any.reals({4, 5}),
             {any.real(1e-3), any.choice(LstsqDriver::gelss)})
           .solution);
}

OP(matrix_exp, Operands::small) {
  SAMPLE((between(-1, 1, {2, 3, 3})), matrix_exp(a));
  SAMPLE((complexes({2, 2})), matrix_exp(a));
}

OP(matrix_power, Operands::small) {
  SAMPLE((between(-1, 1, {2, 2, 2})), matrix_power(a, 3));
  SAMPLE((regular_complex({2, 2})), matrix_power(a, -2));
  SAMPLE((reals({2, 2})), matrix_power(a, 0));
  WILD(matrix_power(squares(any), any.integer(5)));
}

OP(multi_dot, Operands::small) {
  SAMPLE((probabilities({4, 2}), reals({2, 3}), probabilities(3)), multi_dot({a, b, c}));
  SAMPLE((complexes(2), complexes({2, 2})), multi_dot({a, b}));
  WILD(multi_dot(any.tensors({3, 3})));
}

OP(matrix_rank, Operands::small) {
  SAMPLE((regular({2, 3, 2})), matrix_rank(wide(a), {.atol = 1.5}));
  WILD(matrix_rank(rectangles(any), {any.or_none(any.fractions({})), any.real(1e-3)}));
  WILD(matrix_rank(squares(any), {.hermitian = true}));
}

OP(cond, Operands::small) {
  SAMPLE((regular({2, 3, 2})), cond(wide(a)));
  SAMPLE((regular({2, 2})), cond(wide(a), -1));
  SAMPLE((regular_complex({2, 2})), cond(a, "fro"));
  SAMPLE((regular({2, 2})), cond(wide(a), "nuc"));
  WILD(cond(squares(any), any.real(any.flag() ? 1 : -2)));
  WILD(cond(squares(any), any.text("nuc")));
}

OP(vector_norm, Operands::small) {
  SAMPLE((reals({2, 3})), vector_norm(a, 3, 1));
  SAMPLE((reals({2, 3, 2})), linalg::norm(a));
  WILD(linalg::norm(rectangles(any), any.real(1), any.list({1}), reduce_options(any)));
  WILD(vector_norm(rectangles(any), any.real(2), any.list({1}), reduce_options(any)));
}

OP(matrix_norm, Operands::small) {
  SAMPLE((reals({2, 3, 2})), matrix_norm(a));
  SAMPLE((regular({2, 3})), matrix_norm(a, -1));
  SAMPLE((regular({2, 3})), matrix_norm(a, INFINITY, {1, 0}));
  SAMPLE((regular({2, 3})), matrix_norm(wide(a), 2));
  SAMPLE((regular({2, 3})), linalg::norm(a, 1));
  WILD(linalg::norm(rectangles(any), any.text("fro"), any.list({0, 1}), reduce_options(any)));
  WILD(matrix_norm(rectangles(any), any.text("nuc"), any.list({0, 1}), reduce_options(any)));
  WILD(matrix_norm(rectangles(any), any.real(any.flag() ? 1 : -2), any.list({1, 0}),
                   reduce_options(any)));
}

OP(diag_embed) {
  SAMPLE((reals({2, 2})), diag_embed(a, any.integer(-1), any.integer(2), any.integer(0)));
}

}  // namespace retape::testing
