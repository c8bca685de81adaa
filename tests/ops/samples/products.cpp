#include <complex>

#include "ops/samples/entry.h"
#include "retape/ops/linalg.h"

namespace retape::testing {
namespace {

BetaAlphaOptions factors(Arguments& any) { return {any.scalar(), any.scalar()}; }

}  // namespace

OP(linear, Operands::small) {
  SAMPLE((reals({2, 3}), reals({4, 3}), reals(4)), linear(a, b, c));
  SAMPLE((reals({2, 2, 3}), reals({4, 3})), linear(a, b));
  SAMPLE((complexes(3), complexes({2, 3}), complexes(2)), linear(a, b, c));
  WILD(linear(rows(any), any.reals({3, 5}), any.or_none(any.reals(3))));
}

OP(mm, Operands::small) {
  SAMPLE((reals({2, 3}), reals({3, 4})), mm(a, b));
  SAMPLE((reals({3, 2}), reals({4, 3})), mm(a.t(), b.t()));
  SAMPLE((complexes({2, 3}), complexes({3, 2})), mm(a, b));
  WILD(any.reals().mm(any.reals({3, 4})));
}

OP(bmm, Operands::small) {
  SAMPLE((reals({2, 2, 3}), reals({2, 3, 4})), bmm(a, b));
  WILD(cube(any).bmm(any.reals({2, 4, 5})));
}

OP(matmul, Operands::small) {
  SAMPLE((reals(3), reals(3)), matmul(a, b));
  SAMPLE((reals(3), reals({2, 3, 2})), matmul(a, b));
  SAMPLE((reals({2, 2, 3}), reals({3, 2})), matmul(a, b));
  SAMPLE((reals({1, 2, 3}), reals({2, 3, 2})), matmul(a, b));
  SAMPLE((reals({2, 2, 3}), reals({1, 3, 2})), matmul(a, b));
  SAMPLE((reals({2, 1, 2, 3}), reals({3, 3, 2})), matmul(a, b));
  WILD(cube(any).matmul(any.reals({4, 5})));
  WILD(any.reals({5, 1, 1, 3}).matmul(cube(any)));
  WILD(any.reals(3).matmul(cube(any)));
}

OP(mv, Operands::small) {
  SAMPLE((reals({2, 3}), reals(3)), mv(a, b));
  WILD(any.reals().mv(any.reals(3)));
}

OP(dot, Operands::small) {
  SAMPLE((complexes(3), complexes(3)), dot(a, b));
  WILD(any.reals(3).dot(any.reals(3)));
}

OP(vdot, Operands::small) {
  SAMPLE((complexes(3), complexes(3).flip(0)), vdot(a, b));
  SAMPLE((reals(3), positive(3)), vdot(a, b));
}

OP(vecdot, Operands::small) {
  SAMPLE((reals({2, 3}), positive(3)), linalg::vecdot(a, b, any.integer(-1)));
  SAMPLE((complexes({2, 1}), complexes({2, 2})), linalg::vecdot(a, b, 0));
}

OP(inner, Operands::small) {
  SAMPLE((reals({2, 2, 3}), reals({4, 3})), inner(a, b));
  SAMPLE((reals(3), positive({})), inner(a, b));
}

OP(tensordot, Operands::small) {
  SAMPLE((reals({4, 2, 3}), reals({2, 3, 2})), tensordot(a, b, any.integer(2)));
  SAMPLE((complexes({2, 3, 2}), complexes({2, 1})),
         tensordot(a, b, any.list({1, -1}), any.list({1, 0})));
}

OP(outer) {
  SAMPLE((reals(2), reals(3)), outer(a, b));
  WILD(any.reals(2).outer(any.reals(3)));
}

OP(kron) {
  SAMPLE((reals(2), reals({2, 3})), kron(a, b));
  WILD(any.reals().kron(any.reals({4, 5})));
}

OP(trace, Operands::small) {
  SAMPLE((reals({2, 3})), trace(a));
  WILD(any.reals().trace());
}

OP(cross) {
  SAMPLE((reals({3, 2}), reals({3, 1})), retape::cross(a, b));
  SAMPLE((reals({3, 3}), positive({1, 3})), linalg::cross(a, b));
  WILD(any.reals().cross(any.reals(), any.optional(1)));
}

OP(addmm, Operands::small) {
  SAMPLE((reals(2), reals({2, 3}), reals({3, 2})), addmm(a, b, c));
  SAMPLE((reals({2, 2})), a.addmm_(a, a, {.beta = 0.5, .alpha = -1}));
  SAMPLE((complexes({2, 1}), complexes({2, 2}), complexes({2, 2})),
         addmm(a, b, c, {std::complex(0.5, 1.0), std::complex(0.0, -1.0)}));
  WILD(any.reals(4).addmm(any.reals(), any.reals({3, 4}), factors(any)));
  WILD(any.reals({2, 4}).addmm_(any.reals(), any.reals({3, 4}), factors(any)));
}

OP(addmv, Operands::small) {
  SAMPLE((reals(1), reals({2, 3}), reals(3)), addmv(a, b, c, {.beta = 0.5, .alpha = -1}));
  SAMPLE((reals(2), reals({2, 3}), reals(3)), a.addmv_(b, c));
  WILD(any.reals(2).addmv(any.reals(), any.reals(3), factors(any)));
  WILD(any.reals(2).addmv_(any.reals(), any.reals(3), factors(any)));
}

OP(baddbmm, Operands::small) {
  SAMPLE((reals({}), reals({2, 2, 3}), reals({2, 3, 2})), baddbmm(a, b, c, {.beta = 2}));
  WILD(any.reals(5).baddbmm(cube(any), any.reals({2, 4, 5}), factors(any)));
  WILD(any.reals({2, 3, 5}).baddbmm_(cube(any), any.reals({2, 4, 5}), factors(any)));
}

OP(einsum, Operands::small) {
  SAMPLE((reals({2, 2, 3}), reals({1, 3, 2})), einsum("...ij,...jk", {a, b}));
  SAMPLE((reals({2, 3, 2}), reals(3), reals(2)), einsum("iji,j,k->ki", {a, b, c}));
  WILD(einsum(any.text("...ij,jk->...ki"), {cube(any), any.reals({4, 5})}));
  WILD(einsum(any.text("ii,ij"), any.tensors({3, 3})));
}

OP(cdist, Operands::small) {
  SAMPLE((reals({2, 2, 3}), reals({3, 3})), cdist(wide(a), wide(b)));
  SAMPLE((reals({26, 2}), reals({1, 2})), cdist(a, b + 5));
  SAMPLE((reals({2, 3}), positive({2, 3})), cdist(wide(a), wide(b), {.p = 3}));
  SAMPLE((reals({2, 3}), positive({2, 3})), cdist(wide(a), wide(b), {.p = INFINITY}));
  WILD(cdist(cube(any), any.reals({5, 4}),
             {any.real(2), any.choice(CdistMode::donot_use_mm_for_euclid_dist)}));
}

}  // namespace retape::testing
