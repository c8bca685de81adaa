#include "retape/ops/linalg.h"

#include "ops/wild/call.h"

namespace retape::wild {
namespace {

using namespace linalg;

Tensor squares(Arguments& any) { return any.reals({2, 3, 3}); }
Tensor oblongs(Arguments& any) { return any.reals(any.flag() ? Shape{2, 3, 4} : Shape{4, 3}); }
EighOptions triangle(Arguments& any) { return {static_cast<char>(any.integer('U'))}; }

std::vector<Tensor> pair_of(const auto& result) {
  const auto& [first, second] = result;
  return {first, second};
}

std::vector<Tensor> all_of(const Svd& parts) { return {parts.U, parts.S, parts.Vh}; }

/// Its lower triangle is that of a positive-definite matrix, unless it is spoilt.
Tensor definite(Arguments& any) { return any.fractions({2, 3, 3}) + 2 * eye(3); }

}  // namespace

Calls linalg_calls() {
  return {
      READ(solve(squares(any), any.reals({3, 3}), {any.flag()})),
      READ(solve(squares(any), any.reals(3))),
      READ(solve(any.complexes({14, 14}), any.complexes({2, 14, 3}))),
      READ(solve_triangular(squares(any), any.reals({3, 3}), {any.flag(), any.flag(), any.flag()})),
      READ(cholesky_solve(any.reals({3, 4}), squares(any), {any.flag()})),
      READ(lstsq(any.reals({2, 4, 3}), any.reals({4, 5}),
                 {any.real(1e-3), any.choice(LstsqDriver::gelss)})
               .solution),
      READ(inv(squares(any))),
      READ(inv(any.reals({14, 14}))),
      READ(pinv(oblongs(any), {any.or_none(any.fractions({})), any.real(1e-3)})),
      READ(pinv(squares(any), {.hermitian = true})),
      READ(det(squares(any))),
      READ(pair_of(slogdet(any.complexes({2, 3, 3})))),
      READ(cholesky(definite(any), {any.flag()})),
      READ(cholesky(any.fractions({1, 1}))),
      READ(pair_of(eigh(squares(any), triangle(any)))),
      READ(eigvalsh(any.complexes({3, 3}), triangle(any))),
      READ(pair_of(qr(oblongs(any), {any.choice(QrMode::r)}))),
      READ(all_of(svd(oblongs(any), {any.flag()}))),
      READ(svdvals(any.complexes({2, 3, 4}))),
      READ(matrix_exp(squares(any))),
      READ(vector_norm(oblongs(any), any.real(2), any.list({1}), reducing(any))),
      READ(matrix_norm(oblongs(any), any.text("nuc"), any.list({0, 1}), reducing(any))),
      READ(matrix_norm(oblongs(any), any.real(any.flag() ? 1 : -2), any.list({1, 0}),
                       reducing(any))),
      CALL(diag_embed(any.reals(), any.integer(1), any.integer(0), any.integer(2))),
  };
}

}  // namespace retape::wild
