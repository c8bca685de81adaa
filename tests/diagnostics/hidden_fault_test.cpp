// Wrong gradients in the places where a checker is tempted to be lenient.

#include "diagnostics/reports.h"
#include "support/values.h"

namespace retape {
namespace {

using namespace testing;
using C = const Context&;
using In = const Tensor&;
using Tensors = std::vector<Tensor>;

/// x * x, with half its gradient.
Tensor half_hidden(In x) { return x * x.detach(); }

TEST_CASE("a function that reads an input through a capture is checked by it all the same") {
  const Tensor w = random_leaf({2}, float32);
  CHECK(to_string(gradcheck([&](In) { return w.sin(); }, w)) ==
        "gradcheck passed: 4 derivatives agree");
  CHECK_SAYS(gradcheck([&](In) { return half_hidden(w); }, w), "0.5 times");
  CHECK(w.dtype() == float32);
  const Tensor derived = w * 2;
  CHECK_SAYS(gradcheck([&](In) { return half_hidden(derived); }, derived), "none of its inputs");
}

TEST_CASE("a kink excuses nothing but itself") {
  const CustomOp flipped = custom_op(
      "flipped", [](In x) { return x.exp(); },
      [](C c) { return c.grad() * where(c.input(0) < 0, -c.output(), c.output()); });
  const CustomOp spiked = custom_op(
      "spiked", [](In x) { return x.expm1(); },
      [](C c) { return c.grad() * where(c.input(0) == 0, 1.5, c.output() + 1); });
  for (const bool fast_mode : {false, true}) {
    CAPTURE(fast_mode);
    const GradcheckOptions options{.fast_mode = fast_mode};
    CHECK_SAYS(gradcheck([&](In x) { return flipped(x) + x.relu(); }, leaf({-3, 0, 12}), options),
               "culprit: flipped");
    const auto beside_large = [](In x) { return Tensors{100 * x.relu(), half_hidden(x) / 100}; };
    CHECK_FALSE(gradcheck(beside_large, leaf({0, 1, 2}), options));
    const auto unrelated = [](In x, In z) { return Tensors{x.relu(), where(z == 2, 4, z * z)}; };
    CHECK_FALSE(gradcheck(unrelated, {leaf({0}), leaf({2})}, options));
    CHECK_FALSE(gradcheck([&](In x) { return Tensors{x.relu(), spiked(x)}; }, leaf({0}), options));
  }
}

TEST_CASE("what rounding hides, or nondet_tol allows, is not taken as agreeing") {
  const Tensor x = leaf({1, 2, 3});
  for (const bool fast_mode : {false, true}) {
    CHECK_FALSE(
        gradcheck(half_hidden, x, {.eps = 1e-6, .nondet_tol = 0.05, .fast_mode = fast_mode}));
    const auto drowned = [](In t) { return t.detach() + 0 * t + 1e17; };
    CHECK_SAYS(gradcheck(drowned, x, {.fast_mode = fast_mode}), "compared nothing");
  }
}

TEST_CASE("small gradients get a small atol") {
  const OnHost on_host;
  const auto mean_of = [](auto f) { return [f](In x) { return f(x).mean(); }; };
  const Tensor many = rand(250'000, {.requires_grad = true});
  CHECK(gradcheck(mean_of([](In x) { return x * x; }), many, {.fast_mode = true}));
  CHECK_FALSE(gradcheck(mean_of(half_hidden), many, {.fast_mode = true}));
  CHECK(gradcheck(mean_of(half_hidden), many, {.atol = 1e-5, .fast_mode = true}));
  const Tensor some = random_leaf({2000}, float32);
  CHECK(gradcheck(mean_of(raw_doubling<float>(true)), some));
  CHECK_FALSE(gradcheck(mean_of(raw_doubling<float>(true, 0)), some));
}

}  // namespace
}  // namespace retape
