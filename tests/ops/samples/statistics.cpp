#include "ops/samples/entry.h"

namespace retape::testing {
namespace {

template <class Pair>
std::vector<Tensor> both_of(const Pair& results) {
  const auto& [first, second] = results;
  return {first, second};
}

Tensor with_gaps(const Tensor& x) { return x.masked_fill(x > 1.2, NAN); }

}  // namespace

OP(var_mean, Operands::small) {
  SAMPLE((reals({2, 3})), both_of(var_mean(a, any.list({1}), {any.real(0), any.flag()})));
}

OP(std_mean, Operands::small) {
  SAMPLE((reals({2, 3})), both_of(std_mean(a, any.list({}), {any.real(1), any.flag()})));
}

OP(aminmax, Operands::small) {
  SAMPLE((reals({2, 3})), both_of(a.aminmax(any.integer(1), {any.flag()})));
  SAMPLE((reals({2, 3})), both_of(a.aminmax()));
}

OP(nansum, Operands::small) {
  SAMPLE((reals({2, 5})), with_gaps(a).nansum(1));
  WILD(cube(any).nansum(any.list({0, 2}), reduce_options(any)));
}

OP(nanmean, Operands::small) {
  SAMPLE((reals({2, 5})), with_gaps(a).nanmean(1, {.keepdim = true}));
  WILD(cube(any).nanmean(any.list({0, 2}), reduce_options(any)));
}

OP(cummax) {
  SAMPLE((reals({2, 5})), a.cummax(any.integer(1)));
  SAMPLE((reals({})), a.cummax(0));
}

OP(cummin) { SAMPLE((reals({4, 2})), a.cummin(any.integer(0))); }

OP(logcumsumexp) {
  SAMPLE((reals({2, 5})), a.logcumsumexp(any.integer(1)));
  SAMPLE((complexes({3, 2})), a.logcumsumexp(0));
  SAMPLE((reals({})), a.logcumsumexp(0));
}

OP(diff, Operands::small) {
  SAMPLE((reals({2, 4})), a.diff(any.integer(2), any.integer(1)));
  SAMPLE((reals({2, 3}), reals({2, 1}), reals({2, 2})), a.diff(1, -1, b, c));
}

OP(trapezoid, Operands::small) {
  SAMPLE((reals({2, 4})), trapezoid(a, {any.real(0.5), any.integer(1)}));
  SAMPLE((complexes({3, 2}), reals(3)), trapezoid(a, b, any.integer(0)));
}

OP(cumulative_trapezoid, Operands::small) {
  SAMPLE((reals({4, 2})), cumulative_trapezoid(a, {any.real(0.5), any.integer(0)}));
  SAMPLE((reals({2, 3}), reals({1, 3})), cumulative_trapezoid(a, b, any.integer(-1)));
}

OP(cov, Operands::small) {
  SAMPLE((reals({2, 4})), cov(a, {any.real(1)}));
  SAMPLE((complexes({2, 3}), tensor({2, 1, 3}), positive(3)), cov(a, {1, b, c}));
  SAMPLE((reals(3), tensor({2, 0, 3})), cov(a, {.correction = 0, .fweights = b}));
}

OP(corrcoef, Operands::small) {
  SAMPLE((reals({3, 4})), corrcoef(a));
  SAMPLE((complexes({2, 4})), corrcoef(a));
}

OP(dist, Operands::small) { SAMPLE((reals({2, 3}), between(2.5, 3.5, 3)), a.dist(b, any.real(3))); }

OP(kthvalue) { SAMPLE((reals({2, 5})), a.kthvalue(any.integer(2), any.integer(1), {any.flag()})); }

OP(quantile, Operands::small) {
  SAMPLE((reals({2, 5})), wide(a).quantile(any.real(0.3)));
  SAMPLE((reals({4, 2}), tensor({0.2, 0.9}, {.dtype = float64})), wide(a).quantile(wide(b), 0));
  WILD(cube(any).quantile(any.or_number(any.fractions(2)), any.optional(1),
                          {any.flag(), any.choice(QuantileInterpolation::midpoint)}));
}

OP(histc, Operands::small) {
  SAMPLE((reals({2, 5})), a.histc(any.size(4), any.real(-1), any.real(3)));
  SAMPLE((reals(5)), a.histc(3));
}

OP(bucketize) {
  SAMPLE((reals({2, 3}), tensor({-1.0, 0.0, 1.0}, {.dtype = float64})),
         bucketize(a, b, {any.flag(), any.flag()}));
}

OP(isin) {
  SAMPLE((tensor({{3, 1}, {7, 2}}), tensor({2, 3, 2})), isin(a, b, {any.flag(), any.flag()}));
  WILD(isin(any.or_number(any.reals()), any.or_number(any.reals(4))));
}

OP(unique_consecutive, Operands::small) {
  SAMPLE((tensor({{3, 1}, {1, 3}})), a.unique_consecutive().values);
  WILD(cube(any).unique_consecutive({any.flag(), any.flag(), any.optional(1)}).values);
}

}  // namespace retape::testing
