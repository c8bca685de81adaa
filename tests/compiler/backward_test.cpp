// Compiled functions whose results require grad.

#include <tuple>

#include "compiler/replayed.h"
#include "retape/custom_op.h"
#include "retape/diagnostics/gradcheck.h"

namespace retape::testing {
namespace {

/// A function that has been called until it is replayed.
template <class F, class... Args>
Compiled<F> warmed_up(F function, const Args&... arguments) {
  Compiled<F> compiled = compile(function, {.fullgraph = true});
  for (int i = 0; i < calls_until_replay; ++i) compiled(arguments...);
  REQUIRE_GT(compiled.report().replayed_calls, 0);
  return compiled;
}

Tensor leaf(const Nested& values) {
  return tensor(values, {.dtype = float64, .requires_grad = true});
}

TEST_CASE("a compiled call is one node, whose gradients agree with finite differences") {
  const Tensor a = leaf({{1.0, 2.0}, {0.5, -1.0}});
  const Tensor b = leaf({0.3, 0.7});
  const auto f =
      warmed_up([](const Tensor& x, const Tensor& y) { return (x.mv(y).tanh() * y).exp(); }, a, b);
  CHECK_EQ(f(a, b).grad_fn()->name(), "compiled");
  CHECK(gradcheck(f, {a, b}));
  CHECK(f.report().programs.at(1).is_backward);
}

TEST_CASE("calls keep their saved values apart until their backwards") {
  const Tensor x = leaf(0.5);
  const auto step = [](const Tensor& value) { return value.exp().sin(); };
  const auto f = warmed_up(step, x * 1);
  CHECK_SAME(autograd::grad({f(f(f(x * 1)))}, {x})[0],
             autograd::grad({step(step(step(x)))}, {x})[0]);
}

TEST_CASE("an argument that was computed from another counts once, and its hook runs once") {
  const Tensor x = leaf(3.0);
  int runs = 0;
  x.register_hook([&](const Tensor& /*grad*/) { ++runs; });
  const auto f = warmed_up([](const Tensor& a, const Tensor& b) { return a * b; }, x, x * 2);
  f(x, x * 2).backward();
  CHECK_EQ(x.grad().item<double>(), 12);
  CHECK_EQ(runs, 1);
}

TEST_CASE("a result that is not used adds nothing, not even a NaN or a zero") {
  const Tensor x = leaf(0.0);
  const Tensor y = leaf(1.0);
  const auto f = warmed_up(
      [](const Tensor& a, const Tensor& b) { return std::tuple(a * 2, a.sqrt() * b, a * 3); }, x,
      y);
  const auto [twice, root, thrice] = f(x, y);
  (twice + thrice).backward();
  CHECK_EQ(x.grad().item<double>(), 5);
  CHECK_FALSE(y.grad().defined());
}

TEST_CASE("a compiled backward computes only the gradients that are wanted") {
  const Tensor x = randn({3, 3}, {.requires_grad = true});
  const Tensor w = randn({3, 3}, {.requires_grad = true});
  const auto f = warmed_up([](const Tensor& a, const Tensor& b) { return a.mm(b); }, x, w);
  CHECK_SAME(autograd::grad({f(x, w).sum()}, {x})[0], autograd::grad({x.mm(w).sum()}, {x})[0]);
  CHECK_EQ(f.report().programs.at(1).recorded_kernels, 2);
  CHECK_EQ(f.report().programs.at(1).kernels, 1);
}

TEST_CASE("a compiled backward refuses what an eager one refuses, and a second derivative") {
  const Tensor x = leaf({1.0, 2.0});
  const auto f = warmed_up([](const Tensor& a) { return a.exp(); }, x);
  CHECK_ERROR(AutogradError, "changed in place by mul", f(x).mul_(2).sum().backward());
  const Tensor sum = f(x).sum();
  sum.backward({.retain_graph = true});
  sum.backward();
  CHECK_ERROR(AutogradError, "freed by an earlier backward", sum.backward());
  CHECK_ERROR(AutogradError, "take the derivative inside",
              autograd::grad({f(x).sum()}, {x}, {.create_graph = true}));

  const auto spent = warmed_up(
      [](const Tensor& a) {
        Tensor loss = a.exp().sum();
        loss.backward();
        return loss;
      },
      x);
  CHECK_ERROR(AutogradError, "freed", spent(x).backward());
}

TEST_CASE("no part of the gradient of a result that feeds another is shown as the whole") {
  const Tensor x = leaf({1.0, 2.0});
  const auto f = compile([](const Tensor& a) {
    const Tensor features = a * 2;
    return std::pair(features, (3 * features).sum());
  });
  for (int i = 0; i < calls_until_replay; ++i) {
    const auto results = f(x);
    const Tensor features = results.first;
    const Tensor score = results.second;
    const Tensor loss = score + features.sum();
    const char* const remedy = "as two functions";
    CHECK_ERROR(AutogradError, remedy, autograd::grad({loss}, {features}));
    CHECK_ERROR(AutogradError, remedy, loss.backward({.inputs = {features}}));
    CHECK_ERROR(AutogradError, remedy, features.retain_grad());
    CHECK_ERROR(AutogradError, remedy, features.register_hook([](const Tensor& g) { return -g; }));
    score.register_hook([](const Tensor& g) { return -g; });
    CHECK_SAME(autograd::grad({loss}, {x})[0], full_like(x, -3 * 2 + 2));
  }
  CHECK_GT(f.report().replayed_calls, 0);
}

TEST_CASE("results that share only what they were computed from have gradients of their own") {
  const Tensor x = leaf({1.0, 2.0});
  const auto f = warmed_up([](const Tensor& a) { return (a * 2).unbind(); }, x);
  const std::vector<Tensor> parts = f(x);
  CHECK_EQ(autograd::grad({parts[0] * parts[1]}, {parts[0]})[0].item<double>(), 4);
}

TEST_CASE("a custom op's backward sees what has changed since the call") {
  double rate = 0;
  int runs = 0;
  const CustomOp reverse = custom_op(
      "reversed_at_rate", [](const Tensor& a) { return a.clone(); },
      [&](const Context& c) {
        ++runs;
        return c.grad() * -rate;
      });
  const auto f = compile(trust_captures([&](const Tensor& a) { return reverse(a * 2); }));
  const Tensor x = leaf(1.0);
  for (int i = 1; i <= calls_until_replay; ++i) {
    rate = 0;
    const Tensor y = f(x);
    rate = i;
    CHECK_EQ(autograd::grad({y}, {x})[0].item<double>(), -2 * i);
    CHECK_EQ(runs, i);
  }
  CHECK_EQ(doctest::String(reasons_of(f.report()).c_str()), doctest::Contains("reversed_at_rate"));
}

TEST_CASE("results that are views of each other refuse a write that the tape cannot follow") {
  const Tensor x = leaf({1.0, 2.0});
  const auto f = warmed_up(
      [](const Tensor& a) {
        const Tensor y = a * 2;
        return std::pair(y, y[0]);
      },
      x);
  CHECK_THROWS_AS(f(x).second.mul_(2), AutogradError);
}

}  // namespace
}  // namespace retape::testing
