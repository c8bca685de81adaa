// Reductions, scans, sorting and products.

#include "ops/wild/call.h"

namespace retape::wild {
namespace {

Dims dims(Arguments& any) { return any.list(any.flag() ? Dims{1} : Dims{0, 2}); }
BetaAlphaOptions factors(Arguments& any) { return {any.scalar(), any.scalar()}; }

std::vector<Tensor> all_of(const Unique& found) {
  return {found.values, found.inverse_indices, found.counts};
}

}  // namespace

Calls reading_calls() {
  return {
      READ(cube(any).sum(dims(any), reducing(any))),
      READ(cube(any).sum_to_size(any.shape({3, 1}))),
      READ(cube(any).mean(dims(any), reducing(any))),
      READ(cube(any).prod(dims(any), reducing(any))),
      READ(cube(any).max()),
      READ(cube(any).min()),
      READ(cube(any).max(any.integer(1), {any.flag()})),
      READ(cube(any).min(any.integer(2), {any.flag()})),
      READ(cube(any).amax(dims(any), {any.flag()})),
      READ(cube(any).amin(dims(any), {any.flag()})),
      READ(cube(any).argmax(any.optional(1), {any.flag()})),
      READ(cube(any).argmin(any.optional(2), {any.flag()})),
      READ(cube(any).var(dims(any), {any.real(1), any.flag()})),
      READ(cube(any).std(dims(any), {any.real(1), any.flag()})),
      READ(cube(any).norm(any.real(2), dims(any), reducing(any))),
      READ(cube(any).norm(any.text("fro"), dims(any), reducing(any))),
      READ(cube(any).norm(any.text("nuc"), any.list({0, 2}), reducing(any))),
      READ(cube(any).logsumexp(dims(any), {any.flag()})),
      READ(cube(any).all()),
      READ(cube(any).any()),
      READ(cube(any).all(dims(any), {any.flag()})),
      READ(cube(any).any(dims(any), {any.flag()})),
      READ(cube(any).count_nonzero(dims(any))),
      READ(cube(any).median()),
      READ(cube(any).median(any.integer(1), {any.flag()})),
      READ(tensor(any.reals().equal(any.reals()))),
      READ(tensor(any.reals().allclose(any.reals(3), {any.real(0.1), any.real(0), any.flag()}))),
      CALL(cube(any).cumsum(any.integer(1), {any.dtype()})),
      CALL(cube(any).cumsum_(any.integer(1), {any.dtype()})),
      CALL(cube(any).cumprod(any.integer(1), {any.dtype()})),
      CALL(cube(any).cumprod_(any.integer(1), {any.dtype()})),
      CALL(cube(any).softmax(any.integer(1), {any.dtype()})),
      CALL(cube(any).log_softmax(any.integer(2), {any.dtype()})),

      CALL(cube(any).sort(any.integer(1), {any.flag()})),
      CALL(cube(any).argsort(any.integer(2), {any.flag()})),
      CALL(cube(any).topk(any.size(2), any.integer(1), {any.flag()})),
      CALL(all_of(cube(any).unique({true, any.flag(), any.flag(), any.optional(1)}))),
      READ(any.indices(5).bincount(any.or_none(any.reals(5)), {any.size(4)})),
      CALL(searchsorted(any.reals(3), any.or_number(any.reals({2, 4})),
                        {any.flag(), any.flag(), any.or_none(any.indices(3))})),
      CALL(searchsorted(any.reals(), any.reals({2, 4}))),

      READ(cube(any).matmul(any.reals({4, 5}))),
      READ(any.reals({5, 1, 1, 3}).matmul(cube(any))),
      READ(any.reals(3).matmul(cube(any))),
      READ(any.reals().mm(any.reals({3, 4}))),
      READ(cube(any).bmm(any.reals({2, 4, 5}))),
      READ(any.reals().mv(any.reals(3))),
      READ(any.reals(3).dot(any.reals(3))),
      CALL(any.reals(2).outer(any.reals(3))),
      CALL(any.reals().kron(any.reals({4, 5}))),
      READ(any.reals(4).addmm(any.reals(), any.reals({3, 4}), factors(any))),
      READ(any.reals({2, 4}).addmm_(any.reals(), any.reals({3, 4}), factors(any))),
      READ(any.reals(5).baddbmm(cube(any), any.reals({2, 4, 5}), factors(any))),
      READ(any.reals({2, 3, 5}).baddbmm_(cube(any), any.reals({2, 4, 5}), factors(any))),
      READ(any.reals().trace()),
      CALL(any.reals().cross(any.reals(), any.optional(1))),
      READ(einsum(any.text("...ij,jk->...ki"), {cube(any), any.reals({4, 5})})),
      READ(einsum(any.text("ii,ij"), any.tensors({3, 3}))),
      READ(cdist(cube(any), any.reals({5, 4}),
                 {any.real(2), any.choice(CdistMode::donot_use_mm_for_euclid_dist)})),
  };
}

}  // namespace retape::wild
