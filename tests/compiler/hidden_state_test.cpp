// State that is easy to miss: on the heap, behind a base class, or read without a kernel.

#include <filesystem>
#include <memory>
#include <tuple>

#include "compiler/replayed.h"
#include "retape/custom_op.h"
#include "retape/nn/loss.h"
#include "retape/nn/pooling.h"
#include "retape/nn/resample.h"
#include "retape/nn/sequential.h"
#include "retape/optim/grad_scaler.h"
#include "retape/optim/sgd.h"

// These stand for a program's own types, and so lie outside retape's namespace.
namespace users {

struct CountingDescent : rt::optim::Optimizer {
  explicit CountingDescent(const rt::Tensor& w) : Optimizer("Counting", {w}, {{"lr", 1}}) {}
  void update() override { parameters()[0].add_(++steps % 10 == 0 ? 100 : 0); }
  int steps = 0;  // which fits into the padding of its base
};

struct Weighted : std::vector<rt::Tensor> {
  double weight = 1;
};

struct Config {
  double rate;
  std::filesystem::path folder;
};

struct Ring {
  std::shared_ptr<Ring> next;
};

struct Base {
  int count;
};

struct Extended : Base {
  const rt::Tensor& tensor;
};

struct Scaled : rt::nn::Model<Scaled> {
  void members(rt::nn::Visitor& v) override { v.settings(factors); }
  rt::Tensor forward(const rt::Tensor& x) const { return x * factors[1]; }
  std::vector<double> factors = {1, 1};
};

}  // namespace users

namespace retape::testing {
namespace {

/// Checks that a compiled function follows a change that is made once it would be replayed.
template <class F, class... Args>
CompileReport check_follows(F function, FunctionRef<void()> change, Args&... arguments) {
  const auto compiled = compile(function);
  const auto plain = [&]() -> auto& {
    if constexpr (requires { function.function; }) {
      return function.function;
    } else {
      return function;
    }
  };
  Tensor before;
  for (int i = 0; i < calls_until_replay; ++i) before = compiled(arguments...);
  change();
  const Tensor after = compiled(arguments...);
  CHECK_SAME(after, plain()(arguments...));
  CHECK_FALSE(after.equal(before));
  return compiled.report();
}

TEST_CASE("the members of a program's own optimiser are not missed") {
  const Tensor w = zeros({}, {.requires_grad = true});
  users::CountingDescent descent(w);
  const auto given = compile([](users::CountingDescent& optimizer) { optimizer.step(); });
  const auto by_base = compile([](optim::Optimizer& optimizer) { optimizer.step(); });
  const auto captured = compile(trust_captures([&] { descent.step(); }));
  for (int i = 0; i < 10; ++i) given(descent);
  for (int i = 0; i < 10; ++i) by_base(descent);
  for (int i = 0; i < 10; ++i) captured();
  CHECK_EQ(w.item<double>(), 300);
}

TEST_CASE("settings that a module keeps on the heap are watched") {
  const auto call = [](auto& layer, const Tensor& input) { return layer(input); };
  const Tensor x = ones({1, 1, 2, 2, 2});
  nn::Upsample up({.scale_factor = {2}});
  CHECK_GT(check_follows(call, [&] { up.scale_factor[0] = 3; }, up, x).replayed_calls, 0);
  nn::ZeroPad3d pad(1);
  CHECK_GT(check_follows(call, [&] { pad.padding[5] = 2; }, pad, x).replayed_calls, 0);
  users::Scaled own;
  CHECK_GT(check_follows(call, [&] { own.factors[1] = 2; }, own, x).replayed_calls, 0);
}

TEST_CASE("a tensor in a vector that a module does not list is not taken for a constant") {
  struct Masked : nn::Model<Masked> {
    void members(nn::Visitor& /*v*/) override {}
    Tensor forward(const Tensor& x) { return x * masks[0]; }
    std::vector<Tensor> masks;
  };
  const Tensor first = ones({2});
  Masked net;
  net.masks = {first};
  const auto f = compile([](Masked& model, const Tensor& x) { return model(x); });
  for (int i = 0; i < calls_until_replay; ++i) f(net, ones({2}));
  net.masks[0] = 5 * first;
  CHECK_SAME(f(net, ones({2})), 5 * first);
  CHECK_EQ(doctest::String(reasons_of(f.report()).c_str()), doctest::Contains("v.buffer"));
}

TEST_CASE("a built-in layer is watched whole, also as a Module or when it is captured") {
  const Tensor x = arange(4.0).view({1, 1, 2, 2});
  nn::Sequential net{nn::AvgPool2d(3, {.padding = 1})};
  nn::AvgPool2d& pool = net.at<nn::AvgPool2d>(0);
  const auto flip = [&] { pool.count_include_pad = !pool.count_include_pad; };
  const auto by_base = [](const nn::Module& layer, const Tensor& input) { return layer(input); };
  CHECK_GT(check_follows(by_base, flip, net[0], x).replayed_calls, 0);
  CHECK_GT(check_follows(trust_captures([&] { return pool(x); }), flip).replayed_calls, 0);

  nn::CrossEntropyLoss loss;
  check_follows(trust_captures([&] { return loss(x[0][0], tensor({0, 0})); }),
                [&] { loss.label_smoothing = 0.5; });
}

TEST_CASE("a Sequential whose function captures is replayed only on trust") {
  double factor = 1;
  nn::Sequential net{[&](const Tensor& x) { return x * factor; }};
  const auto call = [](nn::Sequential& layers) { return layers(ones({})); };
  CHECK_EQ(check_follows(call, [&] { factor = 2; }, net).replayed_calls, 0);
  check_replayed([&] { return call(net); });
}

TEST_CASE("an argument is watched whole or not at all") {
  users::Weighted batch;
  check_follows([](const users::Weighted& given) { return full({}, given.weight); },
                [&] { batch.weight = 2; }, batch);
  users::Base two[] = {{1}, {1}};
  const users::Base* first = two;
  check_follows([](const users::Base* items) { return full({}, items[1].count); },
                [&] { two[1].count = 2; }, first);
  const Tensor x = ones({});
  users::Extended extended{{1}, x};
  check_follows([](const users::Extended& given) { return given.tensor * given.count; },
                [&] { ++extended.count; }, extended);

  users::Config config{1, "runs/first"};
  const auto of_config = [](const users::Config& given) {
    return full({}, given.folder.native().size());
  };
  CHECK_GT(check_follows(of_config, [&] { config.folder /= "more"; }, config).replayed_calls, 0);
  const auto ring = std::make_shared<users::Ring>();
  ring->next = ring;
  check_follows([](const auto& given) { return full({}, given->next ? 1 : 2); },
                [&] { ring->next = {}; }, ring);
}

TEST_CASE("what the host reads without a kernel is not frozen") {
  optim::SGD sgd({zeros({}, {.requires_grad = true})}, {.lr = 1});
  sgd.parameters()[0].set_grad(zeros({}));
  sgd.step();
  check_follows(
      [](optim::SGD& given) { return full({}, given.param_groups()[0].settings()[0].value); },
      [&] { sgd.set_lr(2); }, sgd);
  Generator generator;
  check_follows([](Generator& given) { return full({}, given.initial_seed()); },
                [&] { generator.manual_seed(2); }, generator);
  const Tensor all = arange(4);
  Tensor part = all.narrow(0, 0, 2);
  check_follows([](const Tensor& x) { return full({}, x.storage_offset()); },
                [&] { part = all.narrow(0, 1, 2); }, part);
  Tensor power = *Operand(2.0);
  check_follows([](const Tensor& p) { return full({}, 2.0).pow(p); },
                [&] { power = *Operand(5.0); }, power);
  amp::GradScaler scaler;
  const Tensor loss = ones({});
  scaler.scale(loss);
  check_follows(trust_captures([&] { return scaler.scale(loss); }), [&] { scaler.update(4); });
}

TEST_CASE("an error that the function catches is not taken for its usual way") {
  const OnHost on_host;
  const Tensor index = tensor({9});
  check_follows(
      [](const Tensor& at) {
        try {
          return ones({2}).index_select(0, at);
        } catch (const IndexError&) {
          return zeros({1});
        }
      },
      [&] { index.fill_(0); }, index);
}

TEST_CASE("a result that refers to the arguments leaves them alone") {
  const auto f = compile([](Tensor& a, Tensor& b) { return std::tie(a, b); });
  Tensor zero = zeros({});
  Tensor one = ones({});
  for (int i = 0; i < calls_until_replay; ++i) f(zero, one);
  CHECK_EQ(&std::get<0>(f(one, zero)), &one);
  CHECK_SAME(zero, zeros({}));
}

TEST_CASE("a captured variable may be passed, returned, or used by a custom op") {
  Tensor w = ones({1});
  const auto f = compile(trust_captures([&](const Tensor& x) { return x + 2 * w; }));
  for (int i = 0; i < calls_until_replay; ++i) w = f(w);
  CHECK_SAME(f(zeros({1})), 2 * w);
  check_replayed([&] { return w; });

  const CustomOp scale = custom_op(
      "times_captured", [&](const Tensor& a) { return a * w; },
      [&](const Context& c) { return c.grad() * w; });
  const Tensor x = ones({1}, {.requires_grad = true});
  check_follows(trust_captures([&] { return scale(x).detach(); }), [&] { w = full({1}, 2.0); });
}

TEST_CASE("an error after a backward leaves its gradient") {
  const OnHost on_host;
  const Tensor w = ones({2}, {.requires_grad = true});
  const auto f = compile([](const Tensor& leaf, const Tensor& index) {
    leaf.set_grad({});
    leaf.square().sum().backward();
    return leaf.grad().index_select(0, index);
  });
  for (int i = 0; i < calls_until_replay; ++i) f(w, tensor({0}));
  w.detach().fill_(3);
  CHECK_THROWS_AS(f(w, tensor({2})), IndexError);
  CHECK_SAME(w.grad(), full({2}, 6.0));
  CHECK_GT(f.report().replayed_calls, 0);
}

}  // namespace
}  // namespace retape::testing
