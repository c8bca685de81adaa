#include "ops/samples/entry.h"

namespace retape::testing {
namespace {

/// The wild run looks for the registry's name, which the op has only in its in-place form.
Tensor fill_diagonal(const Tensor& x, const Scalar& value, bool wrap) {
  return x.fill_diagonal_(value, wrap);
}

}  // namespace

OP(embedding, Operands::small) {
  const Tensor indices = tensor({{2, 0, 2}, {3, 2, 0}});
  SAMPLE((indices, reals({5, 3})), embedding(a, b));
  SAMPLE((indices.to(int32), complexes({4, 1})), embedding(a, b));
  WILD(embedding(any.indices({2, 3}), any.reals({4, 5}),
                 {any.optional(1), any.flag() ? std::optional(any.real(1)) : std::nullopt,
                  any.real(2), any.flag()}));
}

OP(one_hot, Operands::small) {
  const Tensor indices = tensor({{2, 0, 2}, {3, 2, 0}});
  SAMPLE((indices), one_hot(a));
  WILD(one_hot(any.indices({2, 3}), any.integer(-1)));
}

OP(index) {
  const Tensor repeated = tensor({2, 0, -1, 2});
  SAMPLE((reals({3, 2}), repeated), a[b]);
  SAMPLE((reals({3, 2, 3}), repeated), a[{b, Slice(), b}]);
  SAMPLE((reals({3, 4}), reals({3, 4}) > 0), a[b]);
  WILD(cube(any).index({any.indices({5, 1}), any.indices(4)}));
  entry.operands = Operands::small;
  WILD(cube(any).index(any.subscript()));
}

OP(index_put, Operands::small) {
  const Tensor repeated = tensor({2, 0, -1, 2});
  SAMPLE((reals({3, 2}), tensor({2, 0}), reals(2)), a.index_put_({b}, c));
  SAMPLE((reals({3, 2}), repeated, reals({4, 2})), a.index_put_({b}, c, {.accumulate = true}));
  SAMPLE((reals({2, 4, 2}), reals(4) > 0, reals({})), a.index_put({Slice(), b}, c));
  WILD(cube(any).index_put(any.subscript(), any.or_number(any.reals(1)), {any.flag()}));
  WILD(cube(any).index_put_(any.subscript(), any.or_number(any.reals(1)), {any.flag()}));
}

OP(index_select) {
  SAMPLE((reals({2, 3, 2}), tensor({1, 1, 0})), a.index_select(any.integer(1), b));
}

OP(gather) { SAMPLE((reals({3, 3}), tensor({{1, 1}, {2, 0}})), a.gather(any.integer(1), b)); }

OP(nonzero, Operands::small) {
  SAMPLE((reals({3, 4})), nonzero(relu(a)));
  WILD(any.reals().nonzero());
  WILD(where(any.mask()));
}

OP(alias) { SAMPLE((reals(3)), a[ellipsis]); }

OP(take_along_dim) {
  SAMPLE((reals({1, 3}), tensor({{2, -1}, {0, 1}})), a.take_along_dim(b, 1));
  WILD(any.reals().take_along_dim(any.indices({2, 5}), any.optional(1)));
}

OP(scatter, Operands::small) {
  const Tensor distinct = tensor({{2, 0}, {1, 2}});
  SAMPLE((reals({3, 3}), distinct, reals({2, 3})), a.scatter(1, b, c));
  SAMPLE((reals({3, 3}), distinct), a.scatter_(0, b, 1.5));
  SAMPLE((reals({}), tensor(0), reals({})), a.scatter(0, b, c));
  WILD(any.reals().scatter(any.integer(1), any.indices({2, 4}), any.or_number(any.reals({2, 4})),
                           {any.choice(ScatterReduce::multiply)}));
  WILD(any.reals().scatter_(any.integer(1), any.indices({2, 4}), any.or_number(any.reals({2, 4})),
                            {any.choice(ScatterReduce::multiply)}));
}

OP(scatter_add, Operands::small) {
  const Tensor repeated = tensor({{2, 2}, {1, 0}});
  SAMPLE((reals({2, 3}), repeated, reals({2, 2})), a.scatter_add(any.integer(1), b, c));
  WILD(any.reals().scatter_add_(any.integer(1), any.indices({2, 4}), any.reals({2, 4})));
}

OP(index_add, Operands::small) {
  SAMPLE((reals({2, 3}), tensor({2, 2}), reals({2, 2})), a.index_add(1, b, c, {.alpha = -0.5}));
  WILD(any.reals().index_add(any.integer(1), any.indices(5), any.reals({2, 5}), {any.scalar()}));
  WILD(any.reals().index_add_(any.integer(1), any.indices(5), any.reals({2, 5})));
}

OP(masked_fill) {
  SAMPLE((reals(3), reals({2, 3}) > 0, reals({})), a.masked_fill(b, c));
  SAMPLE((complexes({2, 3}), reals(3) > 0), a.masked_fill_(b, 2));
  WILD(any.reals().masked_fill(any.mask(3), any.or_number(any.reals({}))));
  WILD(any.reals().masked_fill_(any.mask(3), any.or_number(any.reals({}))));
}

OP(masked_select, Operands::small) { SAMPLE((reals({3, 1}), reals(4) > 0), a.masked_select(b)); }

OP(masked_scatter, Operands::small) {
  SAMPLE((reals({2, 3}), reals(3) > 0, reals({2, 3})), a.masked_scatter(b, c));
  SAMPLE((complexes(4), reals(4) > 0, complexes(4)), a.masked_scatter_(b, c));
}

OP(scatter_reduce, Operands::small) {
  const Tensor index = tensor({{2, 2, 0, 2}, {1, 0, 1, 1}});
  const Tensor base = reals({2, 3});
  const Tensor values = between(-1.7, 1.9, {2, 4});
  const Tensor with_zeros =
      tensor({{0.0, 0.0, 1.5, 0.0}, {0.0, 1.25, 0.5, -2.0}}, {.dtype = float64});
  SAMPLE((base, index, values), a.scatter_reduce(any.integer(1), b, c, Reduce::sum, {false}));
  SAMPLE((base, index, values), a.scatter_reduce(1, b, c, Reduce::mean));
  SAMPLE((base, index, with_zeros), a.scatter_reduce_(1, b, c, Reduce::prod));
  SAMPLE((complexes({2, 3}), index, complexes({2, 4})),
         a.scatter_reduce(1, b, c, Reduce::prod, {false}));
  SAMPLE((base, index, values), a.scatter_reduce(1, b, c, Reduce::amax));
  SAMPLE((base, index, values), a.scatter_reduce_(1, b, c, Reduce::amin, {false}));
  SAMPLE((reals({3, 2}), tensor({{2}, {0}, {2}, {2}}), reals({4, 2})),
         a.scatter_reduce(0, b.expand_as(c), c, Reduce::mean, {false}));
  WILD(any.reals().scatter_reduce_(any.integer(1), any.indices({2, 4}), any.reals({2, 4}),
                                   any.choice(Reduce::amin), {any.flag()}));
}

OP(index_reduce, Operands::small) {
  const Tensor index = tensor({2, 0, 2, 2});
  const Tensor values = between(-1.7, 1.9, {2, 4});
  SAMPLE((reals({2, 3}), index, values), a.index_reduce(1, b, c, Reduce::mean, {false}));
  SAMPLE((reals({2, 3}), index, values), a.index_reduce_(1, b, c, Reduce::prod));
  SAMPLE((reals({3, 2}), index, values.t()), a.index_reduce(0, b, c, Reduce::amax, {false}));
  WILD(any.reals().index_reduce_(any.integer(1), any.indices(5), any.reals({2, 5}),
                                 any.choice(Reduce::amin), {any.flag()}));
}

OP(index_copy, Operands::small) {
  SAMPLE((reals({2, 3}), tensor({2, 0}), reals({2, 2})), a.index_copy(any.integer(1), b, c));
  SAMPLE((reals(3), tensor({1}), reals({})), a.index_copy_(0, b, c));
}

OP(index_fill, Operands::small) {
  SAMPLE((reals({2, 3}), tensor({2, -1})), a.index_fill_(any.integer(1), b, any.scalar(2)));
  SAMPLE((reals({3, 2}), tensor({2, 0, 2}), reals({})), a.index_fill(0, b, c));
}

OP(take, Operands::small) {
  SAMPLE((reals({2, 3}), tensor({{5, -1}, {0, 2}})), a.take(b));
  SAMPLE((reals({}), tensor(0)), a.take(b));
}

OP(unravel_index, Operands::small) {
  SAMPLE((tensor({5, 0, 3})), unravel_index(a, any.list({2, 3})));
}

OP(select_scatter) {
  SAMPLE((reals({2, 3}), reals(2)), a.select_scatter(b, any.integer(1), any.integer(-1)));
}

OP(slice_scatter) {
  SAMPLE((reals({2, 5}), reals({2, 2})),
         a.slice_scatter(b, any.integer(1), any.integer(1), any.integer(5), any.integer(2)));
}

OP(diagonal_scatter) {
  SAMPLE((reals({3, 4}), reals(2)),
         a.diagonal_scatter(b, any.integer(2), any.integer(0), any.integer(1)));
}

OP(fill_diagonal, Operands::small) {
  SAMPLE((reals({4, 2})), fill_diagonal(a, any.scalar(2), true));
  SAMPLE((reals({2, 2, 2})), a.fill_diagonal_(0));
}

}  // namespace retape::testing
