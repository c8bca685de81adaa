#include "ops/samples/entry.h"

namespace retape::testing {
namespace {

Dims dims(Arguments& any) { return any.list(any.flag() ? Dims{1} : Dims{0, 2}); }

std::vector<Tensor> all_of(const Unique& found) {
  return {found.values, found.inverse_indices, found.counts};
}

}  // namespace

OP(sum, Operands::small) {
  SAMPLE((reals({2, 19})), a.sum());
  SAMPLE((reals({2, 3, 4})), a.sum({0, 2}));
  SAMPLE((complexes({2, 3})), a.sum(0, {.keepdim = true}));
  SAMPLE((reals({2, 0})), a.sum(1));
  WILD(cube(any).sum(dims(any), reduce_options(any)));
}

OP(mean, Operands::small) {
  SAMPLE((reals({2, 3, 4})), a.mean(1));
  SAMPLE((reals({})), a.mean(-1));
  WILD(cube(any).mean(dims(any), reduce_options(any)));
}

OP(sum_to_size, Operands::small) { SAMPLE((reals({2, 3, 4})), a.sum_to_size(any.shape({3, 1}))); }

OP(max, Operands::small) {
  SAMPLE((reals({3, 4})), a.max(0));
  SAMPLE((reals({3, 4})), a.max());
  WILD(cube(any).max());
  WILD(cube(any).max(any.integer(1), {any.flag()}));
}

OP(min, Operands::small) {
  SAMPLE((reals({3, 4})), a.min(1, {.keepdim = true}));
  SAMPLE((reals({3, 4})), a.min());
  WILD(cube(any).min());
  WILD(cube(any).min(any.integer(2), {any.flag()}));
}

OP(argmax, Operands::small) {
  SAMPLE((reals({2, 19})), a.argmax(1));
  WILD(cube(any).argmax(any.optional(1), {any.flag()}));
}

OP(argmin, Operands::small) {
  SAMPLE((reals({2, 19})), a.argmin());
  WILD(cube(any).argmin(any.optional(2), {any.flag()}));
}

OP(softmax) {
  SAMPLE((reals({2, 19})), a.softmax(1));
  SAMPLE((reals({3, 2, 2})), a.softmax(0));
  SAMPLE((reals({2, 19})), a.softmax(0));
  WILD(cube(any).softmax(any.integer(1), {any.dtype()}));
}

OP(log_softmax) {
  SAMPLE((reals({2, 19})), a.log_softmax(0));
  SAMPLE((reals({2, 19})), a.log_softmax(-1));
  SAMPLE((reals({3, 2})), a.log_softmax(0));
  WILD(cube(any).log_softmax(any.integer(2), {any.dtype()}));
}

OP(amax, Operands::small) {
  SAMPLE((reals({2, 3, 4})), a.amax({0, 2}));
  WILD(cube(any).amax(dims(any), {any.flag()}));
}

OP(amin, Operands::small) {
  SAMPLE((reals({2, 19})), a.amin(1, {.keepdim = true}));
  WILD(cube(any).amin(dims(any), {any.flag()}));
}

OP(median, Operands::small) {
  SAMPLE((reals({3, 4})), a.median());
  SAMPLE((reals({3, 4})), a.median(0));
  WILD(cube(any).median());
  WILD(cube(any).median(any.integer(1), {any.flag()}));
}

OP(logsumexp, Operands::small) {
  SAMPLE((reals({2, 3, 4})), a.logsumexp({0, 2}));
  SAMPLE((complexes({2, 3})), (a / 2).logsumexp(1));
  WILD(cube(any).logsumexp(dims(any), {any.flag()}));
}

OP(all, Operands::small) {
  SAMPLE((reals({3, 4})), (a > -1).all(0));
  WILD(cube(any).all());
  WILD(cube(any).all(dims(any), {any.flag()}));
}

OP(any, Operands::small) {
  SAMPLE((reals({3, 4})), (a > 1).any(1));
  WILD(cube(any).any());
  WILD(cube(any).any(dims(any), {any.flag()}));
}

OP(count_nonzero, Operands::small) {
  SAMPLE((reals({3, 4})), a.relu().count_nonzero(1));
  WILD(cube(any).count_nonzero(dims(any)));
}

OP(var, Operands::small) {
  SAMPLE((reals({2, 3, 4})), a.var({0, 2}));
  SAMPLE((complexes({2, 3})), a.var(1, {.correction = 0, .keepdim = true}));
  WILD(cube(any).var(dims(any), {any.real(1), any.flag()}));
}

OP(std, Operands::small) {
  SAMPLE((reals({2, 5})), a.std(1));
  SAMPLE((complexes(4)), a.std());
  WILD(cube(any).std(dims(any), {any.real(1), any.flag()}));
}

OP(norm, Operands::small) {
  SAMPLE((reals({2, 5})), a.norm(2, 1));
  SAMPLE((reals({2, 3})), a.norm(1, 0, {.keepdim = true}));
  SAMPLE((reals({2, 3})), a.norm(3));
  SAMPLE((positive({2, 3})), a.norm(-1.5, 1));
  SAMPLE((reals({2, 3})), a.norm(INFINITY, 1));
  SAMPLE((complexes({2, 3})), a.norm("fro"));
  SAMPLE((complexes(3)), a.norm(1.5));
  SAMPLE((complexes(3)), a.norm(-INFINITY));
  SAMPLE((reals({3, 2, 2})), wide(a).norm("nuc", {2, 0}));
  SAMPLE((complexes({2, 2})), wide(a).norm("nuc"));
  SAMPLE((reals({3, 1})), wide(a).norm("nuc"));
  WILD(cube(any).norm(any.real(2), dims(any), reduce_options(any)));
  WILD(cube(any).norm(any.text("fro"), dims(any), reduce_options(any)));
  WILD(cube(any).norm(any.text("nuc"), any.list({0, 2}), reduce_options(any)));
}

OP(prod, Operands::small) {
  const Tensor with_zeros =
      tensor({{0.5, 0.0, 1.5, -1.0}, {0.0, 1.25, 0.0, 2.0}}, {.dtype = float64});
  SAMPLE((reals({2, 3})), a.prod(1));
  SAMPLE((between(0.5, 1.5, {2, 2, 2})), a.prod({0, 2}, {.keepdim = true}));
  SAMPLE((with_zeros), a.prod(1));
  SAMPLE((complexes(3)), a.prod());
  SAMPLE((reals({})), a.prod());
  WILD(cube(any).prod(dims(any), reduce_options(any)));
}

OP(cumsum) {
  SAMPLE((reals({2, 3, 2})), a.cumsum(1));
  SAMPLE((complexes({2, 3})), a.cumsum_(-1));
  WILD(cube(any).cumsum(any.integer(1), {any.dtype()}));
  WILD(cube(any).cumsum_(any.integer(1), {any.dtype()}));
}

OP(cumprod) {
  const Tensor with_zeros =
      tensor({{0.5, 0.0, 1.5, -1.0}, {0.0, 1.25, 0.0, 2.0}}, {.dtype = float64});
  SAMPLE((reals({3, 2})), a.cumprod(0));
  SAMPLE((with_zeros), a.cumprod_(1));
  SAMPLE((complexes(4)), a.cumprod(0));
  SAMPLE((reals({})), a.cumprod(0));
  WILD(cube(any).cumprod(any.integer(1), {any.dtype()}));
  WILD(cube(any).cumprod_(any.integer(1), {any.dtype()}));
}

OP(linear_recurrence) {
  // This op has no function of its own. Only the backward of cumprod runs it.
  SAMPLE((reals({2, 4})), a.cumprod(1));
}

OP(argsort) {
  SAMPLE((reals({3, 4})), a.argsort(0, {.descending = true}));
  WILD(cube(any).argsort(any.integer(2), {any.flag()}));
}

OP(sort) {
  SAMPLE((reals({3, 4})), a.sort(0));
  WILD(cube(any).sort(any.integer(1), {any.flag()}));
}

OP(topk) {
  SAMPLE((reals({2, 5})), a.topk(2));
  SAMPLE((reals({4, 2})), a.topk(3, 0, {.largest = false}));
  WILD(cube(any).topk(any.size(2), any.integer(1), {any.flag()}));
}

OP(unique) {
  SAMPLE((tensor({{3, 1}, {1, 2}})), a.unique().values);
  WILD(all_of(cube(any).unique({true, any.flag(), any.flag(), any.optional(1)})));
}

OP(bincount, Operands::small) {
  SAMPLE((tensor({3, 1, 1})), a.bincount());
  WILD(any.indices(5).bincount(any.or_none(any.reals(5)), {any.size(4)}));
}

OP(searchsorted) {
  SAMPLE((reals(5), reals({2, 3})), searchsorted(a.sort().values, b));
  WILD(searchsorted(any.reals(3), any.or_number(any.reals({2, 4})),
                    {any.flag(), any.flag(), any.or_none(any.indices(3))}));
  WILD(searchsorted(any.reals(), any.reals({2, 4})));
}

}  // namespace retape::testing
