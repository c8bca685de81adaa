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
    const GradcheckOptions options{.fast_mode = fast_mode};
    const auto drowned = [](In t) { return t.detach() + 0 * t + 1e17; };
    CHECK_SAYS(gradcheck(drowned, x, options), "analytical 0, numerical 1");
    CHECK(gradcheck([](In t) { return t + 1e17; }, x, options));
    const GradcheckReport lost = gradcheck([](In t) { return t.sin() + 1e17; }, x, options);
    CHECK_FALSE(lost);
    CHECK(lost.unjudged == (fast_mode ? 1 : 9));
    CHECK_SAYS(lost, "no derivative by input 0 could be judged");

    const auto one_lost = [](In a, In b) { return a + 1e-20 * b.sin(); };
    CHECK_SAYS(gradcheck(one_lost, {x, leaf({1})}, options), "by input 1 could be judged");
  }
  const GradcheckReport partly = gradcheck([](In t) { return Tensors{t, t.sin() + 1e17}; }, x);
  CHECK(partly);
  CHECK(partly.compared == 9);
  CHECK_SAYS(partly, "9 of the derivatives could not be judged");
}

TEST_CASE("a gradient where the function is flat fails") {
  const Tensor x = leaf({-1.3, 0.4, 2.2});
  for (const bool fast_mode : {false, true}) {
    const auto straight_through = [&](Tensor (*forward)(In)) {
      const CustomOp op = custom_op("op", forward, [](C c) { return c.grad(); });
      return gradcheck(op, x, {.fast_mode = fast_mode}).failed;
    };
    CHECK(straight_through([](In t) { return t.round(); }) > 0);
    CHECK(straight_through([](In t) { return t.sign(); }) > 0);
    CHECK(straight_through([](In t) { return t.relu(); }) > 0);
  }
}

TEST_CASE("small gradients are checked as closely as large ones") {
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

TEST_CASE("an op whose gradient the rest of the function hides is checked alone") {
  const auto sine = [](double factor) {
    return custom_op(
        "sine", [](In x) { return x.sin(); },
        [=](C c) { return factor * c.grad() * c.input(0).cos(); });
  };
  const Tensors point = {random_leaf({2, 3}),
                         zeros({3}, {.dtype = float64, .requires_grad = true})};
  for (const bool fast_mode : {false, true}) {
    for (const double factor : {1.0, -1.0, 0.0, 1.05}) {
      INFO(fast_mode, " ", factor);
      const auto culprits = [&](const auto& f) {
        const GradcheckReport report = gradcheck(f, point, {.fast_mode = fast_mode});
        CHECK(static_cast<bool>(report) == (factor == 1));
        return report.culprits.size();
      };
      const size_t expected = factor == 1 ? 0 : 1;
      CHECK(culprits([&](In x, In head) { return sine(factor)(x).mv(head); }) == expected);
      CHECK(culprits([&](In x, In) { return x + 1e-12 * sine(factor)(x); }) == expected);
    }
  }
  const auto behind_a_head = [](In x, In head) {
    const auto slope = [](C c) { return 2 * c.grad() * c.input(0).detach(); };
    return custom_op("square", [](In t) { return t * t; }, slope)(x).mv(head);
  };
  CHECK(gradcheck(behind_a_head, point));
  CHECK_SAYS(gradgradcheck(behind_a_head, point), "culprit: square");
}

TEST_CASE("an op that is right only for the inputs that it is given passes") {
  const CustomOp lower = custom_op(
      "lower", [](In a) { return a.tril(-1).sum(); },
      [](C c) { return c.grad() * (1 - eye(3, c.grad().options())) / 2; });
  const Tensor a = random_leaf({3, 3});
  CHECK_FALSE(gradcheck(lower, a));
  CHECK(gradcheck([&](In x) { return lower(x + x.t()); }, a));
}

TEST_CASE("an op that reads a captured tensor which requires grad is reported") {
  const Tensor x = random_leaf({2});
  const Tensor w = random_leaf({2});
  const auto scaled_by = [&](auto factor) {
    return custom_op(
        "scale", [=](In t) { return t * factor(); }, [&](C c) { return c.grad() * w; });
  };
  const CustomOp careless = scaled_by([&] { return w.clone(); });
  CHECK_SAYS(gradcheck(careless, x), "culprit: scale");
  CHECK_SAYS(gradcheck([&](In a, In) { return careless(a); }, {x, w}),
             "captured tensor of shape (2,)");
  CHECK_SAYS(gradcheck([&](In a) { return a + careless(a.detach()); }, x), "captured tensor");
  CHECK(gradcheck(scaled_by([&] { return w.detach(); }), x));

  const auto slope_of_square = [](In t) {
    const GradMode on(true);
    const Tensor own = t.detach().requires_grad_();
    return autograd::grad({own.square().sum()}, {own})[0];
  };
  CHECK(gradcheck(custom_op("slope", slope_of_square, [](C c) { return 2 * c.grad(); }), x));
}

}  // namespace
}  // namespace retape
