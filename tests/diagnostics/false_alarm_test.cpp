// Right gradients that finite differences have trouble with, and wrong ones in the same places.

#include <cmath>

#include "diagnostics/reports.h"
#include "support/values.h"

namespace retape {
namespace {

using namespace testing;

/// relu, with other slopes at zero and above.
CustomOp bent(double at_zero, double above) {
  return custom_op("bent", relu, [=](const Context& c) {
    const Tensor& x = c.input(0);
    return c.grad() * where(x == 0, at_zero, (x > 0).type_as(x) * above);
  });
}

TEST_CASE("a kink is named, and does not fail") {
  for (const bool fast_mode : {false, true}) {
    CAPTURE(fast_mode);
    const auto check = [&](const auto& f, const Tensor& x, const char* note) {
      const GradcheckReport report = gradcheck(f, x, {.fast_mode = fast_mode});
      CHECK(report);
      CHECK(report.kinks > 0);
      CHECK_SAYS(report, note);
    };
    check(relu, leaf({-1, 0, 1}), "at a kink of relu");
    check([](const Tensor& x) { return x.max(0); }, leaf({2, 2, 1}), "kink of argmax");
    check([](const Tensor& x) { return x.max(0).values + x.min(0).values; }, leaf({2, 2}),
          "argmin");
    check([](const Tensor& x) { return x.sort().values; }, leaf({1, 1, 1}), "at a kink");
    check([](const Tensor& x) { return x.floor(); }, leaf({1, 1.5}), "kink of floor");
    check([](const Tensor& x) { return x.relu() - (-x).relu(); }, leaf({0}), "kink of relu");
  }
  CHECK(gradgradcheck([](const Tensor& x) { return x.relu().square(); }, leaf({0, 1})));
}

TEST_CASE("a kink hides no fault") {
  CHECK(gradcheck(bent(0.5, 1), leaf({0, 0, 0})));
  CHECK_SAYS(gradcheck(bent(100, 1), leaf({0})), "culprit: bent");
  CHECK_SAYS(gradcheck(bent(NAN, 1), leaf({0})), "is not finite");
  const GradcheckReport behind = gradcheck(bent(0, 3), zeros(8, {.requires_grad = true}));
  CHECK_FALSE(behind);
  CHECK_SAYS(behind, "culprit: bent");
}

TEST_CASE("a smooth function that is wrong at one value fails") {
  const CustomOp sine = custom_op(
      "sine", [](const Tensor& x) { return x.sin(); },
      [](const Context& c) { return c.grad() * where(c.input(0) == 0, 0, c.input(0).cos()); });
  const GradcheckReport report = gradcheck(sine, leaf({0, 1}));
  CHECK_FALSE(report);
  CHECK_SAYS(report, "the fault is in a special case");
}

TEST_CASE("other steps resolve a kink close by, a tight bend and large values") {
  CHECK(to_string(gradcheck(relu, leaf({3e-7, -3e-7}))) == "gradcheck passed: 4 derivatives agree");
  CHECK(gradcheck([](const Tensor& x) { return x.log(); }, leaf({5e-7})));
  CHECK(gradcheck([](const Tensor& x) { return (x * 1e6).sin(); }, leaf({0})));
  CHECK(gradcheck([](const Tensor& x) { return x.sin() + 1e9; }, leaf({1})));
  CHECK(gradcheck([](const Tensor& x) { return x * x; }, leaf({1e12})));
  CHECK_FALSE(gradcheck([](const Tensor& x) { return x.sin() + x.detach() + 1e9; }, leaf({1})));
  CHECK_FALSE(gradcheck(bent(0, 0), leaf({3e-7})));
}

TEST_CASE("a zero is confirmed, also where rounding has left something of it") {
  manual_seed(3);
  const Tensor x = random_leaf({6, 3});
  for (const bool fast_mode : {false, true}) {
    const auto is_quiet = [&](const auto& f, const std::vector<Tensor>& point) {
      for (const GradcheckReport& report : {gradcheck(f, point, {.fast_mode = fast_mode}),
                                            gradgradcheck(f, point, {.fast_mode = fast_mode})}) {
        CHECK_MESSAGE((report && report.notes.empty()), to_string(report));
      }
    };
    using In = const Tensor&;
    is_quiet([](In a, In) { return a.sin(); }, {x, x});
    is_quiet([](In a) { return a.softmax(1).sum(); }, {x});
    is_quiet([](In a, In b) { return batch_norm(a + b, {}, {}, {}, {}, {.training = true}); },
             {x, random_leaf({3})});
    is_quiet([](In a) { return a.pow(3); }, {leaf({0, 1})});
    is_quiet([](In a) { return a.sin(); }, {leaf({std::acos(0.0)})});
    is_quiet([](In a) { return a.floor(); }, {leaf({100'000.5})});
  }
}

TEST_CASE("an output that is saturated raises no alarm") {
  for (const bool fast_mode : {false, true}) {
    const GradcheckOptions options{.fast_mode = fast_mode};
    const Tensor x = leaf({0.5, 9, 13, 15, 17, 18.5, 20, 40});
    CHECK(gradcheck([](const Tensor& t) { return 1 - t.tanh(); }, x, options));
    CHECK(gradcheck([](const Tensor& t) { return (2 * t).sigmoid().log(); }, x, options));
    CHECK(gradcheck(
        [](const Tensor& t) { return outer(t, linspace(1, -1, 3, {float64})).log_softmax(1); }, x,
        options));
  }
}

TEST_CASE("the zeros of a sparse Jacobian cost few calls") {
  int calls = 0;
  const auto counted = [&](const Tensor& x) {
    ++calls;
    return x.relu();
  };
  CHECK(gradcheck(counted, random_leaf({10, 20})));
  CHECK(calls < 2.2 * 200);
}

TEST_CASE("infinite outputs are left out, and NaN fails") {
  const auto masked = [](const Tensor& x) { return log_softmax(x.masked_fill(x > 5, -inf), 0); };
  for (const bool fast_mode : {false, true}) {
    CHECK(gradcheck(masked, leaf({1, 2, 9}), {.fast_mode = fast_mode}));
    const auto root = [](const Tensor& x) { return x.sqrt(); };
    CHECK_SAYS(gradcheck(root, leaf({-1}), {.fast_mode = fast_mode}), "the output itself is NaN");
  }
}

TEST_CASE("a kernel that has only float32 is checked with steps that suit it") {
  const OnHost on_host;
  const Tensor x = random_leaf({3, 4}, float32);
  const auto through = [](const CustomOp& op) {
    return [op](const Tensor& t) { return op(t).tanh().sum(0); };
  };
  for (const bool fast_mode : {false, true}) {
    const GradcheckReport right =
        gradcheck(through(raw_doubling<float>(true)), x, {.fast_mode = fast_mode});
    CHECK(right);
    CHECK(right.precision == float32);
    CHECK_SAYS(right, "in float64 it throws");
    CHECK_SAYS(gradcheck(through(raw_doubling<float>(true, 2.1)), x, {.fast_mode = fast_mode}),
               "it is 1.05 times what it should be");
  }
}

TEST_CASE("a function that rounds inside is checked at that precision") {
  for (const DType dtype : {float32, float16, bfloat16}) {
    const auto rounding = [&](const Tensor& t) { return t.to(dtype).sin().to(float64); };
    const GradcheckReport report = gradcheck(rounding, leaf({0.3, 1.1, 2.5}));
    CHECK(report);
    CHECK(report.precision == dtype);
    CHECK_FALSE(gradcheck([&](const Tensor& t) { return rounding(t) + t.detach(); }, leaf({0.3})));
  }
}

TEST_CASE("random numbers from the default generator are replayed") {
  const auto noisy = [](const Tensor& x) { return x * rand_like(x); };
  const GradcheckReport report = gradcheck(noisy, random_leaf({3}));
  CHECK(report);
  CHECK_SAYS(report, "not deterministic, since it draws random numbers");
}

TEST_CASE("a function that is not deterministic is reported as such") {
  int calls = 0;
  const auto drifting = [&](const Tensor& x) { return x + 1e-9 * (++calls % 2); };
  const GradcheckReport forward = gradcheck(drifting, leaf({1}));
  CHECK_FALSE(forward);
  CHECK_FALSE(forward.deterministic);
  CHECK(forward.failed == 0);
  CHECK_SAYS(forward, "not deterministic: output 0[0] was");
  CHECK(gradcheck(drifting, leaf({1}), {.nondet_tol = 1e-8}));

  const CustomOp racy = custom_op(
      "racy", [](const Tensor& x) { return x.clone(); },
      [&](const Context& c) { return c.grad() * (1 + 1e-7 * (++calls % 2)); });
  CHECK_SAYS(gradcheck(racy, leaf({1})), "in a second backward");
  CHECK_SAYS(gradcheck(racy, leaf({1})), "culprit: racy");
  CHECK(gradcheck(racy, leaf({1}), {.nondet_tol = 1e-6}));
}

TEST_CASE("a result that an op says has no gradient is not checked") {
  const auto forward = [](ForwardContext& c, const Tensor& x) {
    const Tensor mean = x.mean();
    c.mark_non_differentiable(mean);
    return TensorList{x * 2, mean};
  };
  const CustomOp op = custom_op("twice", forward, [](const Context& c) { return c.grad(0) * 2; });
  CHECK(gradcheck(op, random_leaf({3})));
  CHECK(gradcheck([&](const Tensor& x) { return op(x).relu(); }, leaf({0, 1})));
}

TEST_CASE("an op that rounds to float32 out of sight passes if it is right") {
  const auto op = [](double factor) {
    return custom_op(
        "coarse", [](const Tensor& x) { return softmax(x.to(float32), 0).log().type_as(x) + 30; },
        [=](const Context& c) {
          return c.grad() - factor * softmax(c.input(0), 0) * c.grad().sum();
        });
  };
  manual_seed(0);
  const Tensor x = random_leaf({20}, float32);
  CHECK(gradcheck(op(1), x));
  CHECK_FALSE(gradcheck(op(1.05), x));
}

}  // namespace
}  // namespace retape
