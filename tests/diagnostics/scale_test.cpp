// The verdict must not depend on the units of the inputs or the outputs.

#include <cmath>
#include <random>

#include "diagnostics/reports.h"
#include "host/skip.h"
#include "retape/diagnostics/opcheck.h"
#include "support/long_cases.h"
#include "support/values.h"

namespace retape {
namespace {

using namespace testing;
using C = const Context&;
using In = const Tensor&;
using Tensors = std::vector<Tensor>;

constexpr double fault_factors[] = {1, -1, 0, 1.05};

/// `x` itself, with `factor` times the gradient. No op is to blame, so only the differences can
/// find the fault.
Tensor misscaled(In x, double factor) { return x.detach() + factor * (x - x.detach()); }

struct Formula {
  const char* name;
  Tensor (*of)(In, In);
  bool takes_zeros;  ///< in its first argument, where its slope is not zero
};

const Formula formulas[] = {
    {"ratio", [](In u, In v) { return u / v; }, true},
    {"wave", [](In u, In v) { return (3 * u + v).sin(); }, true},
    {"growth", [](In u, In v) { return u.exp() * v.abs().log1p(); }, true},
    {"root", [](In u, In v) { return u.abs().sqrt() - v.pow(3); }, false},
    {"sum", [](In u, In v) { return (u.tanh() * v).sum().expand({3}); }, true},
    {"softmax", [](In u, In v) { return (u * v).softmax(0); }, true},
    {"product", [](In u, In v) { return outer(u, v).sigmoid().mv(v); }, true},
    {"offset", [](In u, In v) { return u.atan() + v + 1000; }, true},
    {"ramp", [](In u, In v) { return u.abs() + leaky_relu(v); }, false},
};

class Trial {
 public:
  explicit Trial(int seed) : random_(seed) {}

  void run() {
    const Formula& formula = formulas[random_() % std::size(formulas)];
    const double factor = fault_factors[random_() % 4];
    const bool faults_first = one_in(2);
    const bool fast_mode = one_in(2);
    // In float32 the scales leave room for the derivatives.
    dtype_ = one_in(5) && formula.name != std::string_view("offset") ? float32 : float64;
    const bool starts_at_zero = formula.takes_zeros && faults_first && one_in(8);
    const Tensor units[] = {scales(starts_at_zero), scales(false), scales(false)};
    const Tensors point = {(numbers() * units[0] * (starts_at_zero ? 0 : 1)).requires_grad_(),
                           (numbers() * units[1]).requires_grad_()};

    const auto f = [&](In a, In b) {
      const Tensor u = misscaled(a.to(dtype_), faults_first ? factor : 1) / units[0];
      const Tensor v = misscaled(b.to(dtype_), faults_first ? 1 : factor) / units[1];
      return formula.of(u, v) * units[2];
    };
    const GradcheckReport report = gradcheck(f, point, {.fast_mode = fast_mode});
    INFO(std::string(formula.name), " times ", factor, " at ",
         fmt::format("{} and {}", point[0], point[1]), ": ", to_string(report));
    CHECK((factor == 1 ? static_cast<bool>(report) : report.failed > 0));
    CHECK(report.culprits.empty());
  }

 private:
  bool one_in(unsigned count) { return random_() % count == 0; }
  double between(double low, double high) {
    return low + (high - low) * std::ldexp(static_cast<double>(random_()), -32);
  }

  Tensor three(FunctionRef<double()> draw) const {
    return tensor({draw(), draw(), draw()}, {.dtype = dtype_});
  }
  Tensor numbers() {
    return three([&] { return between(0.1, 2) * (one_in(2) ? 1 : -1); });
  }

  /// One scale for a tensor, or one for each of its elements.
  Tensor scales(bool are_alike) {
    const double decades = dtype_ == float64 ? 20 : 12;
    const auto scale = [&] { return std::pow(10, between(-decades, decades)); };
    const double shared = scale();
    are_alike = are_alike || one_in(2);
    return three([&] { return are_alike ? shared : scale(); });
  }

  std::mt19937 random_;
  DType dtype_ = float64;
};

TEST_CASE("ten thousand trials over scales and faults have no miss and no false alarm" *
          doctest::skip(is_on_other_device() || has_address_sanitizer)) {
  // The number of trials bounds a rate, which a sanitizer does not change.
  for (int seed = 0; seed < (has_address_sanitizer ? 300 : 10'000); ++seed) {
    CAPTURE(seed);
    Trial(seed).run();
  }
}

CustomOp potential(double strength, double factor) {
  return custom_op(
      "potential", [=](In r) { return strength / r; },
      [=](C c) { return -factor * c.grad() * c.output() / c.input(0); });
}

TEST_CASE("a potential is judged alike in any units") {
  CHECK_SAYS(gradcheck(potential(-6.674e-11, -1), leaf({2})), "has the wrong sign");
  CHECK(gradcheck([](In r) { return 1e-10 / r; }, leaf({4e-10})));
  const OnHost on_host;
  for (const double r : {1e-20, 4e-10, 1.0, 7e10, 1e20}) {
    for (const double energy : {1e-20, 1.0, 1e20}) {
      for (const double factor : fault_factors) {
        const OpcheckReport report = opcheck(potential(energy * r, factor), leaf({r, 3 * r}));
        INFO(r, " ", energy, " ", factor, ": ", to_string(report));
        CHECK(static_cast<bool>(report) == (factor == 1));

        const CustomOp curved = custom_op(
            "curved", [=](In x) { return energy * (x / r).sin(); },
            [=](C c) { return c.grad() * energy / r * (misscaled(c.input(0), factor) / r).cos(); });
        CHECK(gradcheck(curved, leaf({r, 3 * r})));
        CHECK(static_cast<bool>(gradgradcheck(curved, leaf({r, 3 * r}))) == (factor == 1));
      }
    }
  }
}

TEST_CASE("opcheck's comparisons see a fault in tiny values, and none in huge ones that cancel") {
  const OnHost on_host;
  const CustomOp tiny = custom_op(
      "tiny", [](In x) { return x * 1e-12; },
      [](C c) { return c.grad() * (c.recording() ? 2e-12 : 1e-12); });
  CHECK_SAYS(opcheck(tiny, random_leaf({3})), "FAILED   with and without create_graph");
  CHECK(opcheck([](In x) { return 1e10 * x.softmax(0).sum(); }, random_leaf({7})));
}

TEST_CASE("a small input is checked beside a large one") {
  for (const bool fast_mode : {false, true}) {
    for (const double factor : fault_factors) {
      INFO(fast_mode, " ", factor);
      const auto passes = [&](const auto& f, const Tensors& point) {
        return static_cast<bool>(gradcheck(f, point, {.fast_mode = fast_mode}));
      };
      const auto strain = [&](In x) { return x[0] / misscaled(x[1], factor); };
      const auto total = [&](In x) { return misscaled(x[0], factor) + x[1]; };
      const auto apart = [&](In a, In b) { return misscaled(a, factor) + b; };
      CHECK(passes(strain, {leaf({3, 7e10})}) == (factor == 1));
      CHECK(passes(total, {leaf({3, 7e10})}) == (factor == 1));
      CHECK(passes(apart, {leaf({1e-20}), leaf({1e20})}) == (factor == 1));
    }
  }
}

TEST_CASE("the step finds the function's scale where the point does not show it") {
  for (const double factor : fault_factors) {
    CAPTURE(factor);
    const auto passes = [&](Tensor (*f)(In), double x) {
      return static_cast<bool>(gradcheck([&](In t) { return f(misscaled(t, factor)); }, leaf({x})));
    };
    CHECK(passes([](In x) { return x.exp(); }, 1e-20) == (factor == 1));
    CHECK(passes([](In x) { return x.sin(); }, 1.7e9) == (factor == 1));
    CHECK(passes([](In x) { return (x - 1).log(); }, 1 + 1e-9) == (factor == 1));
    CHECK(passes([](In x) { return (1 + x).log(); }, 1e-9) == (factor == 1));
  }
}

TEST_CASE("the fast mode finds one wrong element where its first projection cannot") {
  const auto fails = [](Tensor (*f)(In), In x, int64_t wrong, double factor) {
    const auto planted = [&](In t) {
      const Tensor narrow = t.to(x.dtype());
      return f(where(arange(3) == wrong, misscaled(narrow, factor), narrow));
    };
    CHECK(gradcheck([&](In t) { return f(t.to(x.dtype())); }, x, {.fast_mode = true}));
    return gradcheck(planted, x, {.fast_mode = true}).failed > 0;
  };
  const Tensor frequencies = tensor({0.01, 1.0, 30.0}, {.dtype = float32, .requires_grad = true});
  for (const int64_t wrong : {0, 1, 2}) {
    for (const double factor : {-1.0, 0.0, 1.05}) {
      INFO(wrong, " ", factor);
      CHECK(fails([](In x) { return (x / 1e15 + 0.3).sin(); }, leaf({0, 0, 0}), wrong, factor));
      CHECK(fails([](In n) { return n.pow(3) / n.expm1(); }, frequencies, wrong, factor));
      CHECK(fails([](In n) { return 1e-15 * n.pow(3) / n.expm1(); }, frequencies, wrong, factor));
    }
  }
}

TEST_CASE("a function whose work grows with an input is not sent far along it") {
  const OnHost on_host;
  const auto decay = [](In start, In duration) {
    const double count = std::floor(std::abs(duration.item<double>()) / 0.1) + 1;
    REQUIRE(count < 1e7);
    Tensor y = start;
    for (int n = 0; n < count; ++n) y = y - y * (duration / count).detach();
    return y + 0 * duration;
  };
  CHECK(gradcheck(decay, {leaf({0}), leaf({1.05})}));
}

TEST_CASE("a given step is never exceeded, and given tolerances reach the search for a culprit") {
  double furthest = 0;
  const auto watched = [&](In x) {
    furthest = std::max(furthest, (x.detach() - 2).abs().amax().item<double>());
    return x.sin() * tensor({1.0, 0.0});
  };
  CHECK(gradcheck(watched, leaf({2, 2}), {.eps = 0x1p-10}));
  CHECK(furthest == 0x1p-10);

  const auto cube = [](In x) { return x.pow(3); };
  const GradcheckReport coarse = gradcheck(cube, leaf({1}), {.eps = 0.5, .atol = 0.01, .rtol = 0});
  CHECK_SAYS(coarse, "analytical 3, numerical 3.25, tolerance 0.01");

  const auto slightly_off = [](In x) { return potential(1, 1.0001)(x).sin(); };
  CHECK(gradcheck(slightly_off, leaf({2})));
  CHECK_SAYS(gradcheck(slightly_off, leaf({2}), {.atol = 0, .rtol = 1e-6}), "culprit: potential");
  CHECK_SAYS(gradcheck(slightly_off, leaf({2}), {.rtol = 1e-6}), "culprit: potential");

  const auto shifted = [](In x, In b) { return (x + b).softmax(0); };
  CHECK(gradcheck(shifted, {random_leaf({4}), random_leaf({})}, {.atol = 0}));
  const GradcheckReport exact = gradcheck(cube, leaf({1.3}), {.atol = 0, .rtol = 0});
  CHECK_SAYS(exact, "the given tolerance may be too tight");
  CHECK(to_string(exact).find("detach") == std::string::npos);
}

}  // namespace
}  // namespace retape
