#include "ops/samples/samples.h"

namespace retape::testing {

SAMPLES(indexing) {
  const Tensor repeated = tensor({2, 0, -1, 2});
  sample("index", {reals({3, 2}), repeated}, OF(a[b]));
  sample("index", {reals({3, 2, 3}), repeated}, OF(a[{b, Slice(), b}]));
  sample("index", {reals({3, 4}), reals({3, 4}) > 0}, OF(a[b]));
  sample("index_put", {reals({3, 2}), tensor({2, 0}), reals(2)}, OF(a.index_put_({b}, c)));
  sample("index_put", {reals({3, 2}), repeated, reals({4, 2})},
         OF(a.index_put_({b}, c, {.accumulate = true})));
  sample("index_select", {reals({2, 3, 2}), tensor({1, 1, 0})}, OF(a.index_select(1, b)));
  sample("gather", {reals({3, 3}), tensor({{1, 1}, {2, 0}})}, OF(a.gather(1, b)));
  sample("nonzero", {reals({3, 4})}, OF(nonzero(relu(a))));
  sample("alias", {reals(3)}, OF(a[ellipsis]));
  sample("take_along_dim", {reals({1, 3}), tensor({{2, -1}, {0, 1}})}, OF(a.take_along_dim(b, 1)));
}

SAMPLES(scattering) {
  const Tensor distinct = tensor({{2, 0}, {1, 2}});
  const Tensor repeated = tensor({{2, 2}, {1, 0}});
  sample("scatter", {reals({3, 3}), distinct, reals({2, 3})}, OF(a.scatter(1, b, c)));
  sample("scatter", {reals({3, 3}), distinct}, OF(a.scatter_(0, b, 1.5)));
  sample("scatter", {reals({}), tensor(0), reals({})}, OF(a.scatter(0, b, c)));
  sample("scatter_add", {reals({2, 3}), repeated, reals({2, 2})}, OF(a.scatter_add(1, b, c)));
  sample("index_add", {reals({2, 3}), tensor({2, 2}), reals({2, 2})},
         OF(a.index_add(1, b, c, {.alpha = -0.5})));
}

SAMPLES(masks) {
  sample("masked_fill", {reals(3), reals({2, 3}) > 0, reals({})}, OF(a.masked_fill(b, c)));
  sample("masked_fill", {complexes({2, 3}), reals(3) > 0}, OF(a.masked_fill_(b, 2)));
  sample("masked_select", {reals({3, 1}), reals(4) > 0}, OF(a.masked_select(b)));
  sample("index_put", {reals({2, 4, 2}), reals(4) > 0, reals({})},
         OF(a.index_put({Slice(), b}, c)));
}

}  // namespace retape::testing
