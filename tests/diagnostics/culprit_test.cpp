// A ten-layer model whose every op is the test's own, so that any of them can be made wrong.

#include <map>

#include "diagnostics/reports.h"
#include "host/skip.h"
#include "retape/nn/module.h"
#include "support/long_cases.h"

namespace retape {
namespace {

using namespace testing;
using C = const Context&;
using In = const Tensor&;
using Backward = TensorList (*)(C);

constexpr int64_t width = 4;

Tensor x_of(C c) { return c.input(0); }
Tensor centred(In x) { return x - x.mean(1, {.keepdim = true}); }

struct Kind {
  Tensor (*forward)(In, In);
  Backward backward;
};

const std::map<std::string, Kind>& right_ops() {
  static const std::map<std::string, Kind> kinds = {
      {"product",
       {[](In x, In w) { return x.mm(w); },
        [](C c) -> TensorList { return {c.grad().mm(c.input(1).t()), x_of(c).t().mm(c.grad())}; }}},
      {"shift",
       {[](In x, In b) { return x + b; }, [](C c) -> TensorList { return {c.grad(), c.grad()}; }}},
      {"gain",
       {[](In x, In a) { return x * a; },
        [](C c) -> TensorList { return {c.grad() * c.input(1), c.grad() * x_of(c)}; }}},
      {"squash",
       {[](In x, In) { return x.tanh(); },
        [](C c) -> TensorList { return {c.grad() * (1 - c.output().square()), Tensor()}; }}},
      {"rectify",
       {[](In x, In) { return x.relu(); },
        [](C c) -> TensorList { return {c.grad() * (x_of(c) > 0), Tensor()}; }}},
      {"centre",
       {[](In x, In) { return centred(x); },
        [](C c) -> TensorList { return {centred(c.grad()), Tensor()}; }}},
      {"rotate",
       {[](In x, In) { return x.roll(1, 1); },
        [](C c) -> TensorList { return {c.grad().roll(-1, 1), Tensor()}; }}},
      {"running_sum",
       {[](In x, In) { return x.cumsum(1); },
        [](C c) -> TensorList { return {c.grad().flip(1).cumsum(1).flip(1), Tensor()}; }}},
      {"compete",
       {[](In x, In) { return softmax(x, 1); },
        [](C c) -> TensorList {
          const Tensor weighted = c.grad() * c.output();
          return {weighted - c.output() * weighted.sum(1, {.keepdim = true}), Tensor()};
        }}}};
  return kinds;
}

struct Fault {
  const char* kind;
  int layer;
  const char* says;
  Backward backward;
};

TensorList only(Tensor grad) { return {std::move(grad), Tensor()}; }
Tensor tanh_slope(C c) { return 1 - c.output().square(); }
Tensor by_x(C c) { return c.grad().mm(c.input(1).t()); }
Tensor by_w(C c) { return x_of(c).t().mm(c.grad()); }

/// As a kernel that ignores strides would read it.
Tensor misread(In grad) { return grad.as_strided(grad.shape(), {width, 1}); }

const Fault faults[] = {
    {"product", 0, "is transposed", [](C c) { return TensorList{by_x(c), by_w(c).t()}; }},
    {"product", 3, "transposed Jacobian",
     [](C c) { return TensorList{c.grad().mm(c.input(1)), by_w(c)}; }},
    {"product", 9, "input 1 is missing", [](C c) { return only(by_x(c)); }},
    {"product", 5, "input 0 is missing", [](C c) { return TensorList{by_x(c) * 0, by_w(c)}; }},
    {"product", 7, "0.3333 times", [](C c) { return TensorList{by_x(c), by_w(c) / 3}; }},
    {"product", 2, "by input 1[3, 3]",
     [](C c) {
       const Tensor grad = by_w(c);
       grad[{3, 3}] = 0;
       return TensorList{by_x(c), grad};
     }},
    {"shift", 2, "0.3333 times", [](C c) { return TensorList{c.grad(), c.grad().mean(0)}; }},
    {"shift", 8, "by input 1", [](C c) { return TensorList{c.grad(), c.grad()[0]}; }},
    {"shift", 4, "input 1 has the wrong sign", [](C c) { return TensorList{c.grad(), -c.grad()}; }},
    {"shift", 6, "not contiguous", [](C c) { return TensorList{misread(c.grad()), c.grad()}; }},
    {"gain", 1, "by input",
     [](C c) { return TensorList{c.grad() * x_of(c), c.grad() * c.input(1)}; }},
    {"gain", 9, "writes to the gradient",
     [](C c) {
       const Tensor by_gain = c.grad() * x_of(c);
       return TensorList{c.grad().mul_(c.input(1)), by_gain};
     }},
    {"squash", 0, "by input 0", [](C c) { return only(c.grad() * (1 - x_of(c).square())); }},
    {"squash", 2, "by input 0", [](C c) { return only(c.grad() * (1 - c.output())); }},
    {"squash", 4, "not linear", [](C c) { return only(tanh_slope(c)); }},
    {"squash", 6, "1.01 times", [](C c) { return only(c.grad() * tanh_slope(c) * 1.01); }},
    {"squash", 8, "not linear", [](C c) { return only(c.grad().clamp(-1, 1) * tanh_slope(c)); }},
    {"squash", 8, "not finite", [](C c) { return only(c.grad() * (tanh_slope(c) - 2).sqrt()); }},
    {"rectify", 1, "by input 0", [](C c) { return only(c.grad()); }},
    {"rectify", 5, "not linear", [](C c) { return only(c.grad() * (c.grad() > 0)); }},
    {"rectify", 9, "by input 0", [](C c) { return only(c.grad() * (x_of(c) < 0)); }},
    {"centre", 4, "by input 0", [](C c) { return only(c.grad()); }},
    {"centre", 8, "by input 0", [](C c) { return only(c.grad() - c.grad().mean(0)); }},
    {"rotate", 1, "transposed Jacobian", [](C c) { return only(c.grad().roll(1, 1)); }},
    {"running_sum", 6, "transposed Jacobian", [](C c) { return only(c.grad().cumsum(1)); }},
    {"compete", 3, "by input 0",
     [](C c) { return only(c.grad() * c.output() * (1 - c.output())); }},
};

struct Model : nn::Module {
  explicit Model(const Fault* planted = nullptr) : fault(planted) {
    for (int layer = 0; layer < 10; ++layer) {
      weights.push_back((randn({width, width}) / 2).requires_grad_());
      biases.push_back(random_leaf(width, float32));
      gains.push_back((rand(width) + 0.5).requires_grad_());
    }
  }

  void members(nn::Visitor& v) override {
    for (int layer = 0; layer < 10; ++layer) {
      v(fmt::format("weight{}", layer), weights[layer]);
      v(fmt::format("bias{}", layer), biases[layer]);
      v(fmt::format("gain{}", layer), gains[layer]);
    }
  }

  Tensor forward(Tensor x) const {
    constexpr const char* mixers[] = {"centre", "rotate", "running_sum", "compete"};
    for (int layer = 0; layer < 10; ++layer) {
      const auto apply = [&](const std::string& kind, In h, In parameter = {}) {
        const Kind& right = right_ops().at(kind);
        const bool wrong = fault && fault->kind == kind && fault->layer == layer;
        return custom_op(fmt::format("{}{}", kind, layer), right.forward,
                         wrong ? fault->backward : right.backward)(h, parameter);
      };
      Tensor h = apply("shift", apply("product", x, weights[layer]), biases[layer]);
      h = apply(mixers[layer % 4], apply(layer % 2 == 0 ? "squash" : "rectify", h));
      x = x + apply("gain", h, gains[layer]) / 2;
    }
    return x.square().mean();
  }

  const Fault* fault;
  std::vector<Tensor> weights, biases, gains;
};

// These run thousands of small ops, which says nothing more on another device.
TEST_CASE("the report names the one wrong op in a ten-layer model" *
          doctest::skip(is_on_other_device())) {
  const OnHost on_host;
  for (const Fault& fault : faults) {
    for (const bool fast_mode : {false, true}) {
      manual_seed(fault.layer);
      Model model(&fault);
      const GradcheckReport report = gradcheck(model, randn({3, width}), {.fast_mode = fast_mode});
      INFO(std::string(fault.kind), fault.layer, ": ", to_string(report));
      CHECK_FALSE(report);
      REQUIRE(report.culprits.size() == 1);
      CHECK(report.culprits[0].op == fmt::format("{}{}", fault.kind, fault.layer));
      CHECK_SAYS(report, fault.says);
    }
  }
}

TEST_CASE("the right model raises no alarm in a thousand runs" *
          doctest::skip(is_on_other_device() || has_address_sanitizer)) {
  // The number of runs bounds the rate of false alarms, which a sanitizer does not change. For it,
  // the first fifty have every kind of run.
  for (int seed = 0; seed < (testing::has_address_sanitizer ? 50 : 1000); ++seed) {
    manual_seed(seed);
    Model model;
    // Some runs start with units at exactly zero.
    const Tensor x = randn({3, width});
    if (seed % 10 == 0) {
      const NoGrad off;
      model.weights[1].select(1, 0).zero_();
      model.biases[1].zero_();
    }
    const GradcheckReport report = gradcheck(model, x, {.fast_mode = seed % 25 != 0});
    INFO(seed);
    CHECK(report);
    CHECK((seed % 10 != 0 || report.kinks > 0));
  }
}

TEST_CASE("the report says which call of an op is wrong, and what no op explains") {
  const CustomOp half_right =
      custom_op("half_right", [](In x) { return x.abs(); }, [](C c) { return c.grad(); });
  const auto f = [&](In x) { return half_right(-half_right(x.exp())).sum(); };
  CHECK_SAYS(gradcheck(f, random_leaf({2})), "culprit: half_right, in call 2, on (2,)");

  const auto off_the_path = [&](In x) {
    half_right(-x.exp());
    return x * x.detach();
  };
  const GradcheckReport report = gradcheck(off_the_path, random_leaf({2}));
  CHECK(report.culprits.empty());
  CHECK_SAYS(report, "0.5 times");
  CHECK_SAYS(report, "each op on the tape is right by itself");
}

}  // namespace
}  // namespace retape
