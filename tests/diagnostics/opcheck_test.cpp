#include "retape/diagnostics/opcheck.h"

#include "diagnostics/reports.h"

namespace retape {
namespace {

using namespace testing;
using C = const Context&;
using In = const Tensor&;
using Names = std::vector<std::string>;
using Outcome = OpcheckReport::Outcome;

Names with_outcome(Outcome outcome, const OpcheckReport& report) {
  Names names;
  for (const OpcheckReport::Check& check : report.checks) {
    if (check.outcome == outcome) names.push_back(check.name);
  }
  return names;
}

Names failures(Tensor (*forward)(In), Tensor (*backward)(C)) {
  return with_outcome(Outcome::failed,
                      opcheck(custom_op("op", forward, backward), random_leaf({2, 3})));
}

Tensor squared(In x) { return x * x; }
Tensor slope(C c) { return 2 * c.input(0) * c.grad(); }

struct SquareOp {
  static constexpr const char* name = "square";
  static Tensor forward(In x) { return squared(x); }
  static void save(Saver& saver) { saver.input(0); }
  static TensorList backward(C c) { return slope(c); }
};

TEST_CASE("opcheck passes a right op, as a struct or a function") {
  const OpcheckReport report = opcheck(SquareOp(), random_leaf({2, 3}));
  CHECK(report);
  CHECK(with_outcome(Outcome::passed, report).size() >= 7);
  CHECK(opcheck([](In a, In b) { return a.mm(b); },
                {random_leaf({2, 2}), randn({2, 1}).to(float64)}));
  CHECK_ERROR(ValueError, "opcheck: no input requires grad", opcheck(SquareOp(), ones(2)));
}

TEST_CASE("each of opcheck's checks can fail") {
  CHECK(failures(squared, [](C c) { return -slope(c); }) == Names{"first order"});
  CHECK(failures(squared, [](C c) { return slope(c).detach(); }) == Names{"second order"});
  CHECK(failures(squared, [](C c) { return slope(c) * (c.recording() ? 2 : 1); }) ==
        Names{"with and without create_graph", "tangents against the backward",
              "vmap against a loop"});
  CHECK(failures([](In x) { return x * x + 1e5 - 1e5; }, slope) ==
        Names{"float32 against float64"});
  CHECK(failures([](In x) { return squared(x.as_strided(x.shape(), {3, 1})); }, slope) ==
        Names{"strided inputs"});
  CHECK(failures(squared, [](C c) { return slope(c) + 0 * c.grad().max(); }) ==
        Names{"empty inputs"});

  CHECK(failures([](In x) { return squared(x.view(-1)).view_as(x); }, slope) ==
        Names{"strided inputs"});

  const CustomOp lazy = custom_op(
      "lazy", [](In a, In b) { return a + b; },
      [](C c) {
        return c.wants(0) ? TensorList{c.grad(), c.grad()} : TensorList{Tensor(), Tensor()};
      });
  CHECK(with_outcome(Outcome::failed, opcheck(lazy, {random_leaf({2}), random_leaf({2})})) ==
        Names{"each gradient alone"});
  const auto scribbling = [](In x, In scratch) { return x * scratch.add_(1); };
  CHECK(with_outcome(Outcome::failed, opcheck(scribbling, {random_leaf({2}), ones(2)})) ==
        Names{"inputs left unchanged"});
  if (!get_default_device().is_cpu()) {
    const auto by_place = [](In x) { return x * (x.device().is_cpu() ? 1 : 2); };
    CHECK(with_outcome(Outcome::failed, opcheck(by_place, random_leaf({2}))) ==
          Names{"CPU against another device"});
  }
}

TEST_CASE("opcheck says what it could not check") {
  const OnHost on_host;
  const OpcheckReport report =
      opcheck(raw_doubling<float>(true), random_leaf({2, 3}, float32), {.device = "cpu"});
  CHECK(report);
  CHECK(with_outcome(Outcome::skipped, report) ==
        Names{"second order", "with and without create_graph", "float32 against float64",
              "CPU against another device"});
}

TEST_CASE("a kernel that ignores its gradient's strides is found, also inside a function") {
  const OnHost on_host;
  const CustomOp careless = raw_doubling<double>(false);
  const GradcheckReport report =
      gradcheck([&](In x) { return careless(x).sum(); }, random_leaf({100, 100}));
  CHECK_SAYS(report, "culprit: doubling");
  CHECK_SAYS(report, "must call contiguous()");

  const CustomOp only_expanded = custom_op(
      "copy", [](In x) { return x.clone(); },
      [](C c) { return c.grad().stride(0) == 0 ? c.grad().as_strided({3}, {1}) : c.grad(); });
  CHECK_SAYS(gradcheck(only_expanded, random_leaf({3})), "given a gradient that is expanded");
}

}  // namespace
}  // namespace retape
