// Ops that make, copy, view and index tensors.

#include "ops/wild/call.h"

namespace retape::wild {
namespace {

MemoryFormat format(Arguments& any) { return any.choice(MemoryFormat::preserve); }
LikeOptions like(Arguments& any) { return {any.dtype(), any.device(), false, format(any)}; }
Tensor small_images(Arguments& any) { return any.reals({2, 3, 4, 5}); }

}  // namespace

Calls shaping_calls() {
  return {
      CALL(empty(any.shape({2, 3}), any.options())),
      CALL(zeros(any.shape({2, 3}), any.options())),
      CALL(ones(any.shape({2, 3}), any.options())),
      CALL(full(any.shape({2, 3}), any.scalar(), any.options())),
      CALL(empty_like(small_images(any), like(any))),
      CALL(zeros_like(small_images(any), like(any))),
      CALL(ones_like(small_images(any), like(any))),
      CALL(full_like(small_images(any), any.scalar(), like(any))),
      CALL(eye(any.size(2), any.size(3), any.options())),
      CALL(arange(any.scalar(0), any.scalar(5), any.scalar(1), any.options())),
      CALL(linspace(any.scalar(0), any.scalar(1), any.size(4), any.options())),
      CALL(logspace(any.scalar(0), any.scalar(1), any.size(4), {any.real(10), any.dtype()})),
      CALL(tensor({{any.scalar(), any.scalar()}, {any.scalar(), 2}}, any.options())),
      CALL(tensor(std::vector<float>(6), any.shape({2, 3}), any.options())),

      CALL(rand(any.shape({2, 3}), any.options())),
      CALL(randn(any.shape({2, 3}), any.options())),
      CALL(rand_like(any.reals(), any.options())),
      CALL(randn_like(any.reals(), any.options())),
      CALL(randint(any.integer(0), any.integer(5), any.shape({2, 3}), any.options())),
      CALL(randperm(any.size(4), any.options())),
      CALL(normal(any.or_number(any.reals()), any.or_number(any.fractions(3)))),
      CALL(normal(any.real(0), any.real(1), any.shape({2, 3}), any.options())),
      CALL(any.reals().normal_(any.real(0), any.real(1))),
      CALL(any.reals().uniform_(any.real(0), any.real(1))),
      CALL(any.fractions().bernoulli()),
      CALL(any.reals().bernoulli_(any.or_number(any.fractions(3)))),
      CALL(any.fractions().multinomial(any.size(2), {any.flag()})),

      CALL(small_images(any).clone(format(any))),
      CALL(small_images(any).contiguous(format(any))),
      CALL(any.reals().to(any.device().value_or(Device()), any.dtype().value_or(float64))),
      CALL(any.reals().copy_(any.reals(3))),
      CALL(any.reals().fill_(any.or_number(any.reals({})))),
      CALL(any.reals().zero_()),

      CALL(cube(any).view(any.shape({2, -1, 4}))),
      CALL(cube(any).view_as(any.reals({4, 3, 2}))),
      CALL(cube(any).reshape(any.shape({4, 3, 2}))),
      CALL(cube(any).reshape_as(any.reals({4, 3, 2}))),
      CALL(cube(any).flatten(any.integer(1), any.integer(-1))),
      CALL(cube(any).unflatten(any.integer(2), any.list({-1, 2}))),
      CALL(any.reals({2, 1, 3}).squeeze()),
      CALL(any.reals({2, 1, 3}).squeeze(any.list(1))),
      CALL(any.reals({2, 1, 3}).squeeze_(any.list(1))),
      CALL(cube(any).unsqueeze(any.integer(0))),
      CALL(cube(any).unsqueeze_(any.integer(0))),
      CALL(cube(any).permute(any.list({2, 0, 1}))),
      CALL(cube(any).movedim(any.list({0, 1}), any.list({2, 0}))),
      CALL(cube(any).transpose(any.integer(0), any.integer(2))),
      CALL(cube(any).transpose_(any.integer(0), any.integer(2))),
      CALL(any.reals().t()),
      CALL(cube(any).T()),
      CALL(cube(any).mT()),
      CALL(any.reals({3, 1}).expand(any.shape({5, 2, -1, 4}))),
      CALL(any.reals({3, 1}).expand_as(cube(any))),
      CALL(any.reals({3, 1}).broadcast_to(any.shape({2, 3, 4}))),
      CALL(broadcast_tensors({any.reals({2, 1}), any.reals(3), any.reals({4, 1, 1})})),
      CALL(meshgrid(any.tensors(3), {any.choice(GridIndexing::xy)})),
      CALL(cube(any).select(any.integer(1), any.integer(-1))),
      CALL(cube(any).slice(any.integer(1), any.optional(1), any.optional(3), any.integer(2))),
      CALL(cube(any).narrow(any.integer(2), any.integer(1), any.size(2))),
      CALL(cube(any).diagonal(any.integer(1), any.integer(0), any.integer(2))),
      CALL(cube(any).unfold(any.integer(2), any.size(2), any.integer(1))),
      CALL(cube(any).as_strided(any.shape({2, 1, 3}), any.list({2, 1, 1}), any.optional(1))),
      CALL(cube(any).as_strided_(any.shape({2, 1, 3}), any.list({2, 1, 1}), any.optional(1))),
      // A stride or an offset that no element needs must not overflow in what follows either.
      READ(cube(any)
               .as_strided({1, any.flag() ? 0 : 1, 2}, any.list({2, 1, 1}), any.optional(1))
               .diagonal()
               .slice(1, 1)
               .unsqueeze(0)
               .flip({0, 1})),
      CALL(any.complexes().view_as_real()),
      CALL(any.reals({3, 2}).view_as_complex()),
      CALL(cube(any).split(any.size(2), any.integer(2))),
      CALL(cube(any).split(any.list({1, 3}), any.integer(2))),
      CALL(cube(any).chunk(any.size(2), any.integer(2))),
      CALL(cube(any).unbind(any.integer(1))),

      CALL(cat(any.tensors({2, 3, 4, 5}), any.integer(1))),
      CALL(stack(any.tensors({2, 3, 4, 5}), any.integer(1))),
      CALL(hstack(any.tensors({2, 3}))),
      CALL(vstack(any.tensors({2, 3}))),
      CALL(any.reals().repeat(any.shape({4, 1, 5}))),
      CALL(any.reals().tile(any.shape({4, 5}))),
      CALL(any.reals().repeat_interleave(any.size(4), any.optional(1))),
      CALL(any.reals().repeat_interleave(any.indices(3), any.integer(1))),
      CALL(any.reals().repeat_interleave(2, 1, {any.integer(6)})),
      CALL(cube(any).flip(any.list({0, 2}))),
      CALL(cube(any).roll(any.list({1, -1}), any.list({0, 2}))),
      CALL(cube(any).roll(any.list(1))),
      CALL(cube(any).tril(any.integer(0))),
      CALL(cube(any).tril_(any.integer(0))),
      CALL(cube(any).triu(any.integer(0))),
      CALL(any.reals().diag(any.integer(0))),
      CALL(any.reals(3).diag(any.integer(0))),

      READ(cube(any).index(any.subscript())),
      READ(cube(any).index_put(any.subscript(), any.or_number(any.reals(1)), {any.flag()})),
      READ(cube(any).index_put_(any.subscript(), any.or_number(any.reals(1)), {any.flag()})),
      CALL(cube(any).index({any.indices({5, 1}), any.indices(4)})),
      CALL(cube(any).index_select(any.integer(1), any.indices(5))),
      READ(
          any.reals().index_add(any.integer(1), any.indices(5), any.reals({2, 5}), {any.scalar()})),
      READ(any.reals().index_add_(any.integer(1), any.indices(5), any.reals({2, 5}))),
      CALL(any.reals().gather(any.integer(1), any.indices({2, 5}))),
      CALL(any.reals().take_along_dim(any.indices({2, 5}), any.optional(1))),
      READ(any.reals().scatter(any.integer(1), any.indices({2, 4}),
                               any.or_number(any.reals({2, 4})),
                               {any.choice(ScatterReduce::multiply)})),
      READ(any.reals().scatter_(any.integer(1), any.indices({2, 4}),
                                any.or_number(any.reals({2, 4})),
                                {any.choice(ScatterReduce::multiply)})),
      READ(any.reals().scatter_add(any.integer(1), any.indices({2, 4}), any.reals({2, 4}))),
      READ(any.reals().scatter_add_(any.integer(1), any.indices({2, 4}), any.reals({2, 4}))),
      CALL(any.reals().masked_fill(any.mask(3), any.or_number(any.reals({})))),
      CALL(any.reals().masked_fill_(any.mask(3), any.or_number(any.reals({})))),
      READ(any.reals().masked_select(any.mask(3))),
      READ(any.reals().nonzero()),
      READ(where(any.mask())),

      CALL(tensor(to_string(cube(any)).size())),
      CALL(tensor(any.reals({}).item())),
  };
}

}  // namespace retape::wild
