// Pointwise ops and element losses at zeros, infinities and extreme sizes. The sweep in
// tests/python/oracle has many more points; these also run on the other devices.

#include <cmath>

#include "support/check.h"
#include "support/values.h"

namespace retape::testing {
namespace {

constexpr Tolerance relatively_close = {2e-6, 0};

/// Checks the derivative of the function's sum, with the last step both fused and recorded.
void check_derivative(const auto& function, const Tensor& at, int order, const Tensor& expected) {
  for (const bool records_last : {false, true}) {
    const Tensor x = at.detach().requires_grad_();
    Tensor y = function(x);
    for (int left = order; left > 0; --left) {
      y = autograd::grad({y.sum()}, {x}, {.create_graph = left > 1 || records_last})[0];
    }
    CHECK_CLOSE(y, expected, relatively_close);
  }
}

}  // namespace

TEST_CASE("a polynomial written with pow has every derivative at zero") {
  const auto with_numbers = [](const Tensor& x) {
    return pow(x, 0) + 2 * pow(x, 1) + 3 * pow(x, 2);
  };
  check_derivative(with_numbers, tensor({0.0, 1e-25}), 2, tensor({6.0, 6.0}));

  const auto features = [](const Tensor& x) { return pow(x.unsqueeze(1), arange(4)); };
  const Tensor at = tensor({0.0, 1.0});
  check_derivative(features, at, 1, tensor({1.0, 6.0}));
  check_derivative(features, at, 2, tensor({2.0, 8.0}));
  check_derivative(features, at, 3, tensor({6.0, 6.0}));
  check_derivative(features, at, 4, zeros(2));
  check_derivative(features, tensor({1e-13, 1e-30}), 3, tensor({6.0, 6.0}));
  check_derivative(features, tensor({1e-13, 1e-30}), 4, zeros(2));
}

TEST_CASE("binary cross-entropy has its true derivatives at a perfect prediction") {
  const Tensor labels = tensor({0.0, 1.0});
  const auto loss = [&](const Tensor& p) {
    return binary_cross_entropy(p, labels, {.reduction = Reduction::sum});
  };
  check_derivative(loss, labels, 1, tensor({1.0, -1.0}));
  check_derivative(loss, labels, 2, tensor({1.0, 1.0}));
}

TEST_CASE("a mean of squares is in range in float16 although one square is not") {
  const Tensor x = tensor({256.0, 0.0, 0.0, 0.0}, {.dtype = float16});
  CHECK_CLOSE(mse_loss(x, zeros_like(x)), tensor(16384.0, {.dtype = float16}));
}

TEST_CASE("the mixed partial of pow at an exponent of zero is the same in both orders") {
  const Tensor x = tensor({4.0, 0.0}, {.requires_grad = true});
  const Tensor slopes = autograd::grad({pow(x[0], x[1])}, {x}, {.create_graph = true})[0];
  const auto row = [&](int i) {
    return autograd::grad({slopes[i]}, {x}, {.retain_graph = true})[0];
  };
  CHECK_CLOSE(row(0), tensor({0.0, 0.25}));
  CHECK_CLOSE(row(1), tensor({0.25, std::log(4) * std::log(4)}));
}

TEST_CASE("logaddexp has derivatives far apart, and none for two masked operands") {
  const auto with_zero = [](const Tensor& x) { return logaddexp(x, 0); };
  const Tensor far = tensor({-inf, -200.0, 0.0, 200.0, inf});
  check_derivative(with_zero, far, 1, tensor({0.0, 0.0, 0.5, 1.0, 1.0}));
  check_derivative(with_zero, far, 2, tensor({0.0, 0.0, 0.25, 0.0, 0.0}));

  const auto with_itself = [](const Tensor& x) { return logaddexp(x, x); };
  check_derivative(with_itself, tensor({-inf, 2.0, inf}), 1, tensor({0.0, 1.0, 1.0}));
  check_derivative(with_itself, tensor({-inf, inf}), 2, zeros(2));
}

TEST_CASE("slopes that are in range survive squares that are not") {
  const Tensor sizes = tensor({1e-25, 1e25});
  check_derivative([](const Tensor& x) { return asinh(-x); }, sizes, 1, tensor({-1.0, -1e-25}));
  check_derivative([](const Tensor& x) { return atan(x) * 1e30; }, sizes, 1, tensor({1e30, 1e-20}));
  check_derivative([&](const Tensor& x) { return atan2(x, sizes); }, sizes, 1, 0.5 / sizes);
  check_derivative([&](const Tensor& x) { return sizes / x * sizes; }, sizes, 1, -ones(2));
  check_derivative([&](const Tensor& x) { return addcdiv(sizes, sizes, x); }, sizes, 1, -1 / sizes);
  check_derivative([](const Tensor& x) { return hypot(x[0], x[1]); }, tensor({2.4e38, -3.2e38}), 1,
                   tensor({0.6, -0.8}));
}

TEST_CASE("the slopes of inverse functions keep their digits near one") {
  const double x = 1 - 0x1p-13 - 0x1p-24;
  check_derivative([](const Tensor& a) { return atanh(a); }, tensor(x), 1, tensor(1 / (1 - x * x)));
  check_derivative([](const Tensor& a) { return asin(a); }, tensor(x), 1,
                   tensor(1 / std::sqrt(1 - x * x)));
}

TEST_CASE("hypot and xlogy have a gradient of zero at the origin") {
  for (const int order : {1, 2}) {
    check_derivative([](const Tensor& x) { return hypot(x[0], x[1]); }, zeros(2), order, zeros(2));
    check_derivative([](const Tensor& x) { return xlogy(x[0], x[1]); }, zeros(2), order, zeros(2));
  }
}

TEST_CASE("lerp reaches between ends whose distance overflows") {
  CHECK_CLOSE(lerp(tensor({-3e38, 2.0, inf, 1.0}), tensor({3e38, inf, 2.0, 3.0}),
                   tensor({0.75, 0.0, 0.25, 0.5})),
              tensor({1.5e38, 2.0, inf, 2.0}));
}

TEST_CASE("an element that is masked out adds nothing to a loss or its derivatives") {
  const Tensor x = tensor({-inf, 0.0});
  const Tensor target = tensor({0.0, 1.0});
  const auto check = [&](const auto& loss, double value, double slope) {
    CHECK_CLOSE(loss(x), tensor(value));
    check_derivative(loss, x, 1, tensor({0.0, slope}));
  };
  constexpr Reduction sum = Reduction::sum;
  check([&](const Tensor& a) { return kl_div(a, target, {sum}); }, 0, -1);
  check([&](const Tensor& t) { return kl_div(x, t.exp(), {sum}); }, 0, 1);
  check([&](const Tensor& t) { return kl_div(x, t, {sum, true}); }, 0, 1);
  check([&](const Tensor& a) { return mse_loss(a, target, {.weight = target}); }, 1, -2);
  check([&](const Tensor& a) { return l1_loss(a, target, {.weight = target}); }, 1, -1);
  check(
      [&](const Tensor& a) {
        return binary_cross_entropy_with_logits(a, target, {.reduction = sum});
      },
      std::log(2), -0.5);
  check_derivative([&](const Tensor& a) { return mse_loss(a, target, {.weight = target}); }, x, 2,
                   tensor({0.0, 2.0}));
}

TEST_CASE("a mask hides neither NaN, nor a target that only underflows, nor a weight's gradient") {
  CHECK(kl_div(tensor(nan), tensor(0.0)).isnan().item<bool>());
  CHECK_SAME(kl_div(tensor(-inf), tensor(-200.0), {.log_target = true}), tensor(inf));
  const auto weighted = [](const Tensor& weight) {
    return mse_loss(tensor({3.0, inf}), zeros(2), {.reduction = Reduction::sum, .weight = weight});
  };
  check_derivative(weighted, zeros(2), 1, tensor({9.0, 0.0}));
}

}  // namespace retape::testing
