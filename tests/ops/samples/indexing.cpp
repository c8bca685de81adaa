#include "ops/samples/entry.h"

namespace retape::testing {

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

}  // namespace retape::testing
