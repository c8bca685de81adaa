#include "ops/samples/samples.h"

namespace retape::testing {

SAMPLES(reduction) {
  sample("sum", {reals({2, 19})}, OF(a.sum()));
  sample("sum", {reals({2, 3, 4})}, OF(a.sum({0, 2})));
  sample("sum", {complexes({2, 3})}, OF(a.sum(0, {.keepdim = true})));
  sample("sum", {reals({2, 0})}, OF(a.sum(1)));
  sample("mean", {reals({2, 3, 4})}, OF(a.mean(1)));
  sample("mean", {reals({})}, OF(a.mean(-1)));
  sample("sum_to_size", {reals({2, 3, 4})}, OF(a.sum_to_size({3, 1})));
  sample("max", {reals({3, 4})}, OF(a.max(0)));
  sample("min", {reals({3, 4})}, OF(a.min(1, {.keepdim = true})));
  sample("argmax", {reals({2, 19})}, OF(a.argmax(1)));
  sample("argmin", {reals({2, 19})}, OF(a.argmin()));
  sample("softmax", {reals({2, 19})}, OF(a.softmax(1)));
  sample("softmax", {reals({3, 2, 2})}, OF(a.softmax(0)));
  sample("softmax", {reals({2, 19})}, OF(a.softmax(0)));
  sample("log_softmax", {reals({2, 19})}, OF(a.log_softmax(0)));
  sample("log_softmax", {reals({2, 19})}, OF(a.log_softmax(-1)));
  sample("log_softmax", {reals({3, 2})}, OF(a.log_softmax(0)));
  sample("max", {reals({3, 4})}, OF(a.max()));
  sample("min", {reals({3, 4})}, OF(a.min()));
  sample("amax", {reals({2, 3, 4})}, OF(a.amax({0, 2})));
  sample("amin", {reals({2, 19})}, OF(a.amin(1, {.keepdim = true})));
  sample("median", {reals({3, 4})}, OF(a.median()));
  sample("median", {reals({3, 4})}, OF(a.median(0)));
  sample("logsumexp", {reals({2, 3, 4})}, OF(a.logsumexp({0, 2})));
  sample("logsumexp", {complexes({2, 3})}, OF((a / 2).logsumexp(1)));
  sample("all", {reals({3, 4})}, OF((a > -1).all(0)));
  sample("any", {reals({3, 4})}, OF((a > 1).any(1)));
  sample("count_nonzero", {reals({3, 4})}, OF(a.relu().count_nonzero(1)));
}

SAMPLES(spread) {
  sample("var", {reals({2, 3, 4})}, OF(a.var({0, 2})));
  sample("var", {complexes({2, 3})}, OF(a.var(1, {.correction = 0, .keepdim = true})));
  sample("std", {reals({2, 5})}, OF(a.std(1)));
  sample("std", {complexes(4)}, OF(a.std()));
  sample("norm", {reals({2, 5})}, OF(a.norm(2, 1)));
  sample("norm", {reals({2, 3})}, OF(a.norm(1, 0, {.keepdim = true})));
  sample("norm", {reals({2, 3})}, OF(a.norm(3)));
  sample("norm", {positive({2, 3})}, OF(a.norm(-1.5, 1)));
  sample("norm", {reals({2, 3})}, OF(a.norm(inf, 1)));
  sample("norm", {complexes({2, 3})}, OF(a.norm("fro")));
  sample("norm", {complexes(3)}, OF(a.norm(1.5)));
  sample("norm", {complexes(3)}, OF(a.norm(-inf)));
  sample("norm", {reals({3, 2, 2})}, OF(wide(a).norm("nuc", {2, 0})));
  sample("norm", {complexes({2, 2})}, OF(wide(a).norm("nuc")));
  sample("norm", {reals({3, 1})}, OF(wide(a).norm("nuc")));
}

SAMPLES(scan) {
  const Tensor with_zeros =
      tensor({{0.5, 0.0, 1.5, -1.0}, {0.0, 1.25, 0.0, 2.0}}, {.dtype = float64});
  sample("prod", {reals({2, 3})}, OF(a.prod(1)));
  sample("prod", {between(0.5, 1.5, {2, 2, 2})}, OF(a.prod({0, 2}, {.keepdim = true})));
  sample("prod", {with_zeros}, OF(a.prod(1)));
  sample("prod", {complexes(3)}, OF(a.prod()));
  sample("prod", {reals({})}, OF(a.prod()));
  sample("cumsum", {reals({2, 3, 2})}, OF(a.cumsum(1)));
  sample("cumsum", {complexes({2, 3})}, OF(a.cumsum_(-1)));
  sample("cumprod", {reals({3, 2})}, OF(a.cumprod(0)));
  sample("cumprod", {with_zeros}, OF(a.cumprod_(1)));
  sample("cumprod", {complexes(4)}, OF(a.cumprod(0)));
  sample("cumprod", {reals({})}, OF(a.cumprod(0)));
  // Only cumprod's gradient runs it.
  sample("linear_recurrence", {reals({2, 4})}, OF(a.cumprod(1)));
}

SAMPLES(order) {
  sample("argsort", {reals({3, 4})}, OF(a.argsort(0, {.descending = true})));
  sample("sort", {reals({3, 4})}, OF(a.sort(0)));
  sample("topk", {reals({2, 5})}, OF(a.topk(2)));
  sample("topk", {reals({4, 2})}, OF(a.topk(3, 0, {.largest = false})));
  sample("unique", {tensor({{3, 1}, {1, 2}})}, OF(a.unique().values));
  sample("bincount", {tensor({3, 1, 1})}, OF(a.bincount()));
  sample("searchsorted", {reals(5), reals({2, 3})}, OF(searchsorted(a.sort().values, b)));
}

}  // namespace retape::testing
