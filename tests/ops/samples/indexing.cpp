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
}

}  // namespace retape::testing
