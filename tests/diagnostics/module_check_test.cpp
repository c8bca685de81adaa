#include "diagnostics/reports.h"
#include "retape/nn/linear.h"
#include "retape/nn/sequential.h"
#include "retape/nn/unlisted.h"
#include "support/long_cases.h"
#include "support/values.h"

namespace retape {
namespace {

using namespace testing;

struct Net : nn::Module {
  void members(nn::Visitor& v) override {
    v("first", first);
    if (lists_all) v("second", second);
    v.buffer("calls", calls);
  }
  Tensor forward(const Tensor& x) const { return second(first(x).tanh()) * calls.add_(1); }

  nn::Linear first{3, 2};
  nn::Linear second{2, 1, {.bias = false}};
  Tensor calls = zeros({});
  bool lists_all = true;
};

TEST_CASE("a module is checked by its parameters in float64, and left as it was") {
  Net net;
  const Tensor x = randn({4, 3});
  const Tensor earlier = net.forward(x).sum();
  net.first.bias.set_grad(ones(2));
  int hook_calls = 0;
  net.first.weight.register_hook([&](const Tensor&) { ++hook_calls; });
  const Values weights = values(net.first.weight);

  CHECK(to_string(gradcheck(net, x)) == "gradcheck passed: 88 derivatives agree");
  CHECK(gradgradcheck(net, x));
  const auto loss = [&](const Tensor& in, const Tensor& y) { return (net.forward(in) - y).norm(); };
  CHECK(gradcheck(net, loss, {x, random_leaf({4, 1})}).compared == 10 + 4);
  CHECK(gradcheck(net, [&] { return net.first.weight.t().square(); }));
  CHECK_ERROR(ShapeError, "linear", gradcheck(net, randn({4, 5})));

  CHECK(net.first.weight.dtype() == float32);
  CHECK(values(net.first.weight) == weights);
  CHECK(values(net.first.bias.grad()) == Values{1, 1});
  CHECK(net.calls.item<int>() == 1);
  CHECK(hook_calls == 0);
  earlier.backward();
  CHECK(hook_calls == 1);
}

TEST_CASE("a failure names the parameter, and a frozen one is not checked") {
  Net net;
  const auto leaky = [&] { return net.second.weight * net.second.weight.detach(); };
  CHECK_SAYS(gradcheck(net, leaky), "the gradient of second.weight is off by a constant factor");
  net.second.weight.requires_grad_(false);
  CHECK(gradcheck(net, leaky));
}

TEST_CASE("the path to a module's input is checked too") {
  const Tensor x = randn({2, 3});
  nn::Sequential leaky{[](const Tensor& t) { return t * t.detach(); }, nn::Linear(3, 2)};
  CHECK_SAYS(gradcheck(leaky, x), "the gradient of input 0 is off by a constant factor");
  nn::Sequential writing{[](const Tensor& t) { return t.relu_(); }, nn::Linear(3, 2)};
  CHECK(gradcheck(writing, x));
  CHECK_FALSE(x.requires_grad());
}

TEST_CASE("a checkpointed module is checked in float64 too") {
  Net net;
  const auto part = [&](const Tensor& x) { return net.first(x).sin(); };
  const auto f = [&](const Tensor& x) { return autograd::checkpoint(part, x); };
  CHECK(to_string(gradcheck(net, f, randn({1, 3}))) == "gradcheck passed: 20 derivatives agree");
  CHECK(gradgradcheck(net, f, randn({1, 3})));
}

TEST_CASE("a member that is left out of members() is found") {
  Net net;
  const Tensor x = randn({4, 3});
  CHECK(nn::unlisted_parameters(net, net.forward(x).sum()).empty());
  net.lists_all = false;
  const std::vector<Tensor> unlisted = nn::unlisted_parameters(net, net.forward(x).sum());
  REQUIRE(unlisted.size() == 1);
  CHECK(unlisted[0].is_same(net.second.weight));
  CHECK_ERROR(ValueError, "does not list the Linear", gradcheck(net, x));

  // Where its type is not known, only the tape tells.
  const nn::Module& module = net;
  const auto forward = [&](const Tensor& in) { return net.forward(in); };
  const GradcheckReport report = gradcheck(module, forward, x);
  CHECK_FALSE(report);
  CHECK_SAYS(report, "a parameter of shape (1, 2) is on the tape but not in the module's members");
}

TEST_CASE("fast mode checks a million parameters, and finds one wrong element among them" *
          doctest::skip(is_on_other_device())) {
  const OnHost on_host;
  nn::Linear layer(1000, 1000);
  const Tensor x = randn({4, 1000});
  CHECK_ERROR(ValueError, "fast_mode", gradcheck(layer, x));
  CHECK(
      gradcheck(layer, [&](const Tensor& in) { return layer(in).relu(); }, x, {.fast_mode = true}));

  const CustomOp spoil = custom_op(
      "spoil", [](const Tensor& w) { return w.clone(); },
      [](const Context& c) {
        Tensor grad = c.grad().clone();
        grad[{123, 456}].mul_(2);
        return grad;
      });
  const auto f = [&](const Tensor& in) { return linear(in, spoil(layer.weight)).tanh(); };
  const GradcheckReport report = gradcheck(layer, f, x, {.fast_mode = true});
  CHECK_SAYS(report, "by weight[123, 456]");
  CHECK_SAYS(report, "culprit: spoil");
}

}  // namespace
}  // namespace retape
