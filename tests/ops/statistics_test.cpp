#include "support/check.h"
#include "support/values.h"

namespace retape::testing {

TEST_CASE("a running extreme points to the last tie, and keeps a NaN") {
  const Tensor x = tensor({1.0, 1.0, 0.0, nan, 3.0, nan});
  CHECK_SAME(x.cummax(0).values, tensor({1.0, 1.0, 1.0, nan, nan, nan}));
  CHECK_SAME(x.cummax(0).indices, tensor({0, 1, 1, 3, 3, 5}));
  CHECK_SAME(x.cummin(0).indices, tensor({0, 1, 2, 3, 3, 5}));
  CHECK_SAME(tensor({int64_t{0}, INT64_MIN, INT64_MAX}).cummin(0).indices, tensor({0, 1, 1}));
  const Tensor wide = randn({5, 300});
  CHECK_SAME(wide.cummax(0).values[-1], wide.amax(0));
}

TEST_CASE("logcumsumexp has the gradient of softmax, however large the elements") {
  for (const double offset : {0.0, 1e4, -1e30}) {
    const Tensor x = (3 * randn(200) + offset).requires_grad_();
    CHECK_CLOSE(autograd::grad({x.logcumsumexp(0)[-1]}, {x})[0].to(float64),
                x.detach().to(float64).softmax(0), {2e-7, 0});
  }
  const Tensor rising = linspace(0, 1, 20000);
  CHECK_CLOSE(rising.logcumsumexp(0).to(float64), rising.to(float64).exp().cumsum(0).log(),
              {1e-7, 0});
}

TEST_CASE("logcumsumexp takes infinities as logsumexp does") {
  const Tensor x = leaf({-inf, -inf, 1.0, -inf, inf, inf});
  const Tensor y = x.logcumsumexp(0);
  CHECK(values(y) == Values{-inf, -inf, 1, 1, inf, inf});
  CHECK(values(autograd::grad({y.sum()}, {x})[0]) == Values{0, 0, 2, 0, 1.5, 0.5});
}

TEST_CASE("a quantile beside an infinity is that infinity, and one beside a NaN is NaN") {
  CHECK_SAME(tensor({1.0, inf, inf}).quantile(tensor({0.0, 0.25, 0.5, 1.0})),
             tensor({1.0, inf, inf, inf}));
  CHECK_SAME(tensor({{1.0, nan}, {1.0, 2.0}}).quantile(0, 1), tensor({nan, 1.0}));
  const QuantileOptions lower{.interpolation = QuantileInterpolation::lower};
  CHECK_SAME(arange(11.0).quantile(0.7, {}, lower), tensor(7.0));
  CHECK_ERROR(ValueError, "quantile: q must be", ones(2).quantile(tensor(nan)));
}

TEST_CASE("histc counts the last edge, and skips what lies outside") {
  CHECK(values(tensor({0.0, 1.0, 2.0, 2.5, -1.0, nan, inf}).histc(2, 0, 2)) == Values{1, 2});
  CHECK(values(full(2, 1e20).histc(3)) == Values{0, 2, 0});
  CHECK(values(tensor({-3e38, 1e38, 3e38}).histc(4)) == Values{1, 0, 1, 1});
  CHECK_ERROR(ValueError, "histc: the range", tensor({1.0, nan}).histc());
}

TEST_CASE("isin finds no NaN, and wraps no number") {
  CHECK_SAME(isin(tensor({nan, 1.0, 9.0, -0.0}), tensor({nan, 1.0, 0.0})),
             tensor({false, true, false, true}));
  CHECK_SAME(isin(tensor({44}, {uint8}), 300), tensor({false}));
  CHECK_SAME(isin(3, zeros(0), {.invert = true}), tensor(true));
}

TEST_CASE("a large offset costs cov and trapezoid no digits") {
  CHECK_SAME(cov(tensor({0.0, 1.0, 3.0, 4.0}) + 0x1p23, {.correction = 0}), tensor(2.5));
  CHECK_SAME(trapezoid(ones(3), tensor({0, 1, 3}) + (int64_t{1} << 60)), tensor(3.0));
  CHECK_SAME(trapezoid(tensor({200, 200}, {uint8}), tensor({3, 1}, {uint8})), tensor(-400.0));
}

TEST_CASE("too few samples leave nothing to subtract or integrate") {
  CHECK_SAME(trapezoid(tensor({inf})), tensor(0.0));
  CHECK_SAME(trapezoid(zeros({2, 0})), zeros(2));
  CHECK_SAME(ones({2, 3}).diff(INT64_MAX), zeros({2, 0}));
  CHECK_SAME(ones({0, 5}).diff(2), zeros({0, 3}));
}

}  // namespace retape::testing
