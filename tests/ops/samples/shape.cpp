#include "ops/samples/entry.h"

namespace retape::testing {
namespace {

/// In the wild run a list of parts may turn out shorter, which is no fault.
Tensor second_of(const std::vector<Tensor>& parts) {
  return parts.size() > 1 ? parts[1] : Tensor();
}

}  // namespace

OP(clone) {
  SAMPLE((reals({2, 3})), a.clone());
  WILD(small_images(any).clone(memory_format(any)));
}

OP(contiguous) {
  SAMPLE((reals({2, 3, 2, 2})), a.contiguous(MemoryFormat::channels_last));
  WILD(small_images(any).contiguous(memory_format(any)));
}

OP(to) {
  SAMPLE((reals(3)), a.to(complex128));
  SAMPLE((complexes(3)), a.to(float64));
  WILD(any.reals().to(any.device().value_or(Device()), any.dtype().value_or(float64)));
}

OP(copy) {
  SAMPLE((reals({2, 3}), reals(3)), a.copy_(b));
  SAMPLE((reals({4, 3}), reals(3)), a * a.slice(0, 0, 4, 2).copy_(b).sum());
  WILD(any.reals().copy_(any.reals(3)));
}

OP(fill) {
  SAMPLE((reals({2, 3}), reals({})), a.fill_(b));
  WILD(any.reals().fill_(any.or_number(any.reals({}))));
}

OP(zero) { SAMPLE((reals({2, 3})), a.zero_()); }
OP(view) { SAMPLE((reals({2, 6})), a.view(any.shape({2, -1, 2}))); }

OP(reshape) {
  SAMPLE((reals({2, 6})), a.t().reshape({3, 4}));
  WILD(cube(any).reshape(any.shape({4, 3, 2})));
}

OP(flatten) {
  SAMPLE((reals({2, 3, 2})), a.flatten(1));
  WILD(cube(any).flatten(any.integer(1), any.integer(-1)));
}

OP(squeeze) {
  SAMPLE((reals({1, 3, 1})), a.squeeze());
  SAMPLE((reals({1, 3, 1})), a.squeeze(-1));
  WILD(any.reals({2, 1, 3}).squeeze());
  WILD(any.reals({2, 1, 3}).squeeze(any.list(1)));
  WILD(any.reals({2, 1, 3}).squeeze_(any.list(1)));
}

OP(unsqueeze) {
  SAMPLE((reals({2, 3})), a.unsqueeze(any.integer(1)));
  WILD(cube(any).unsqueeze_(any.integer(0)));
}

OP(permute) { SAMPLE((reals({2, 3, 4})), a.permute(any.list({2, 0, -2}))); }

OP(transpose) {
  SAMPLE((reals({2, 3, 4})), a.transpose(any.integer(0), any.integer(-1)));
  WILD(cube(any).transpose_(any.integer(0), any.integer(2)));
}

OP(t) {
  SAMPLE((reals({2, 3})), a.t());
  SAMPLE((reals({2, 2})), a.t_().unsqueeze_(1));
  WILD(any.reals().t());
}

OP(expand) { SAMPLE((reals({3, 1})), a.expand(any.shape({2, -1, 4}))); }
OP(select) { SAMPLE((reals({2, 3})), a.select(any.integer(1), any.integer(-1))); }

OP(slice) {
  SAMPLE((reals({2, 7})), a.slice(1, 1, -1, 2));
  WILD(cube(any).slice(any.integer(1), any.optional(1), any.optional(3), any.integer(2)));
}

OP(as_strided) {
  SAMPLE((reals(8)), a.contiguous().as_strided({3, 3}, {2, 1}, 1));
  WILD(cube(any).as_strided(any.shape({2, 1, 3}), any.list({2, 1, 1}), any.optional(1)));
  WILD(cube(any).as_strided_(any.shape({2, 1, 3}), any.list({2, 1, 1}), any.optional(1)));
  entry.operands = Operands::small;
  // A stride or an offset that no element uses may be huge. Later views must not overflow on it.
  WILD(cube(any)
           .as_strided({1, any.flag() ? 0 : 1, 2}, any.list({2, 1, 1}), any.optional(1))
           .diagonal()
           .slice(1, 1)
           .unsqueeze(0)
           .flip({0, 1}));
}

OP(view_as_real) { SAMPLE((complexes({2, 3})), a.view_as_real()); }

OP(view_as_complex) {
  SAMPLE((reals({3, 2})), a.to(float64).contiguous().view_as_complex());
  WILD(any.reals({3, 2}).view_as_complex());
}

OP(view_as) { SAMPLE((reals(6), reals({2, 3})), a.view_as(b)); }

OP(reshape_as) {
  SAMPLE((reals({2, 3}), reals(6)), a.t().reshape_as(b));
  WILD(cube(any).reshape_as(any.reals({4, 3, 2})));
}

OP(unflatten) { SAMPLE((reals({2, 6})), a.unflatten(any.integer(-1), any.list({-1, 2}))); }
OP(movedim) { SAMPLE((reals({2, 3, 2})), a.movedim(any.list({0, -1}), any.list({1, 0}))); }
OP(T) { SAMPLE((reals({2, 3})), a.T()); }
OP(mT) { SAMPLE((reals({2, 3, 2})), a.mT()); }
OP(expand_as) { SAMPLE((reals({3, 1}), reals({3, 2})), a.expand_as(b)); }
OP(broadcast_to) { SAMPLE((reals(3)), a.broadcast_to(any.shape({2, 3}))); }

OP(broadcast_tensors) {
  SAMPLE((reals({3, 1}), reals(2)), broadcast_tensors({a, b}));
  WILD(broadcast_tensors({any.reals({2, 1}), any.reals(3), any.reals({4, 1, 1})}));
}

OP(meshgrid) {
  SAMPLE((reals(2), reals(3), reals({})), meshgrid({a, b, c}, {GridIndexing::xy}));
  WILD(meshgrid(any.tensors(3), {any.choice(GridIndexing::xy)}));
}

OP(narrow) { SAMPLE((reals({2, 5})), a.narrow(any.integer(1), any.integer(-4), any.size(2))); }

OP(diagonal) {
  SAMPLE((reals({3, 2, 4})), a.diagonal(any.integer(-1), any.integer(2), any.integer(0)));
}

OP(unfold) {
  SAMPLE((reals({6, 2})), a.unfold(0, 3, 2));
  SAMPLE((reals({2, 7})), a.unfold(-1, 2, 3));
  SAMPLE((reals({})), a.unfold(0, 1, 1));
  WILD(cube(any).unfold(any.integer(2), any.size(2), any.integer(1)));
}

OP(split) {
  SAMPLE((reals({2, 5})), a.split(2, 1));
  SAMPLE((reals({4, 2})), a.split({1, 0, 3}).at(2));
  WILD(cube(any).split(any.size(2), any.integer(2)));
  WILD(cube(any).split(any.list({1, 3}), any.integer(2)));
}

OP(chunk) {
  SAMPLE((complexes(5)), a.chunk(3));
  WILD(cube(any).chunk(any.size(2), any.integer(2)));
}

OP(tensor_split) {
  SAMPLE((reals({5, 2})), a.tensor_split(3));
  SAMPLE((complexes({2, 4})), tensor_split(a, {1, -1}, 1));
  SAMPLE((reals(4)), a.tensor_split({3, 1, 9}));
  WILD(cube(any).tensor_split(any.size(2), any.integer(2)));
  WILD(cube(any).tensor_split(any.list({1, 3}), any.integer(2)));
  entry.operands = Operands::small;
  WILD(tensor_split(cube(any), any.indices(2), any.integer(2)));
}

OP(unbind) {
  SAMPLE((reals({2, 3})), a.unbind(-1));
  SAMPLE((reals(3)), second_of(a.unbind()));
  WILD(cube(any).unbind(any.integer(1)));
}

OP(cat) {
  SAMPLE((reals({2, 1}), reals({2, 3})), cat({a, b, a}, -1));
  SAMPLE((reals(0), reals({2, 2}), complexes({2, 1})), cat({a, b, c}, 1));
  WILD(cat(any.tensors({2, 3, 4, 5}), any.integer(1)));
}

OP(stack) {
  SAMPLE((reals({2, 3}), reals({2, 3})), stack({a, b}, 1));
  SAMPLE((reals({}), reals({})), stack({a, b, a}));
  WILD(stack(any.tensors({2, 3, 4, 5}), any.integer(1)));
}

OP(hstack) {
  SAMPLE((reals({}), reals(2)), hstack({a, b}));
  WILD(hstack(any.tensors({2, 3})));
}

OP(dstack) {
  SAMPLE((reals(2), reals({1, 2, 2})), dstack({a, b}));
  WILD(dstack(any.tensors({2, 3})));
}

OP(column_stack) {
  SAMPLE((reals(2), reals({2, 3})), column_stack({a, b}));
  WILD(column_stack(any.tensors(3)));
}

OP(atleast_1d) { SAMPLE((reals({}), reals(2)), atleast_1d(std::vector{a, b})); }

OP(atleast_2d) { SAMPLE((reals(3)), atleast_2d(a)); }

OP(atleast_3d) { SAMPLE((reals({}), reals(2), reals({2, 3})), atleast_3d(std::vector{a, b, c})); }

OP(block_diag) {
  SAMPLE((reals({2, 1}), reals(2), reals({})), block_diag({a, b, c}));
  SAMPLE((complexes({1, 2}), reals({2, 1})), block_diag({a, b}));
  WILD(block_diag(any.tensors({2, 3})));
}

OP(cartesian_prod) {
  SAMPLE((reals(2), reals(3)), cartesian_prod({a, b}));
  WILD(cartesian_prod(any.tensors(3)));
}

OP(vstack) {
  SAMPLE((reals(2), reals({2, 2})), vstack({a, b}));
  WILD(vstack(any.tensors({2, 3})));
}

OP(repeat) { SAMPLE((reals({2, 1})), a.repeat(any.shape({2, 1, 3}))); }
OP(tile) { SAMPLE((reals({2, 2})), a.tile(any.shape(2))); }

OP(repeat_interleave) {
  SAMPLE((reals({2, 2})), a.repeat_interleave(2));
  SAMPLE((reals({2, 3}), tensor({2, 0, 1})), a.repeat_interleave(b, 1));
  WILD(any.reals().repeat_interleave(any.size(4), any.optional(1)));
  WILD(any.reals().repeat_interleave(any.indices(3), any.integer(1)));
  WILD(any.reals().repeat_interleave(2, 1, {any.integer(6)}));
}

OP(flip) { SAMPLE((reals({2, 3, 2})), a.flip(any.list({0, -1}))); }

OP(roll) {
  SAMPLE((reals({3, 4})), a.roll({1, -5}, {0, 1}));
  SAMPLE((reals({2, 3})), a.roll(2));
  WILD(cube(any).roll(any.list({1, -1}), any.list({0, 2})));
  WILD(cube(any).roll(any.list(1)));
}

OP(tril) {
  SAMPLE((reals({2, 3, 2})), a.tril(any.integer(-1)));
  WILD(cube(any).tril_(any.integer(0)));
}

OP(triu) {
  SAMPLE((reals({3, 4})), a.triu_(1));
  WILD(cube(any).triu(any.integer(0)));
}

OP(fliplr) { SAMPLE((reals({2, 3})), a.fliplr()); }

OP(flipud) { SAMPLE((reals({2, 3})), a.flipud()); }

OP(rot90) {
  SAMPLE((reals({2, 3})), a.rot90());
  SAMPLE((reals({2, 3, 2})), a.rot90(any.integer(-1), any.list({2, 1})));
}

OP(diagflat) { SAMPLE((reals({2, 2})), a.diagflat(any.integer(-1))); }

OP(diag) {
  SAMPLE((reals(2)), a.diag(-1));
  SAMPLE((reals({3, 4})), a.diag(1));
  WILD(any.reals().diag(any.integer(0)));
  WILD(any.reals(3).diag(any.integer(0)));
}

}  // namespace retape::testing
