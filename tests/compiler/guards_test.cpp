// What a compiled function watches, and what it does about a change.

#include <map>
#include <memory>
#include <tuple>

#include "compiler/net.h"
#include "compiler/replayed.h"
#include "retape/ops/autocast.h"
#include "retape/optim/sgd.h"

namespace retape::testing {
namespace {

/// Calls until the last call is a replay, and gives its result.
auto once_replayed(const auto& compiled, auto&&... arguments) {
  for (int i = 0; i < calls_until_replay; ++i) compiled(arguments...);
  const int64_t replays = compiled.report().replayed_calls;
  auto result = compiled(arguments...);
  REQUIRE_EQ(reasons_of(compiled.report()), std::string());
  REQUIRE_EQ(compiled.report().replayed_calls, replays + 1);
  return result;
}

struct Gains {
  double scale;
  std::optional<Tensor> shift;
  std::string mode;
};

struct Table {
  double entries[2];
};

struct Answer {
  Tensor value;
  int64_t rows;
  std::map<std::string, Tensor> parts;
};

TEST_CASE("structs and containers are taken apart, as arguments and as results") {
  const auto f =
      compile([](const Gains& gains, const Table& table, const std::pair<Tensor, int>& x) {
        const Tensor y =
            x.first * gains.scale + gains.shift.value_or(x.first) + table.entries[1] * x.second;
        return Answer{
            gains.mode == "negated" ? -y : y, y.size(0), {{"absent", {}}, {"given", x.first}}};
      });
  Gains gains{2, {}, "plain"};
  Table table{{0, 1}};
  const std::pair x(ones({3}), 10);
  CHECK_SAME(once_replayed(f, gains, table, x).value, full({3}, 13.0));
  gains.scale = 3;
  CHECK_SAME(f(gains, table, x).value, full({3}, 14.0));
  gains.shift = zeros({3});
  table.entries[1] = 2;
  CHECK_SAME(once_replayed(f, gains, table, x).value, full({3}, 23.0));
  gains.mode = "negated";
  const Answer answer = once_replayed(f, gains, table, x);
  CHECK_SAME(answer.value, full({3}, -23.0));
  CHECK_EQ(answer.rows, 3);
  CHECK(answer.parts.at("given").is_same(x.first));
  CHECK_FALSE(answer.parts.at("absent").defined());
}

TEST_CASE("results belong to the caller") {
  const auto f =
      compile([](const Tensor& x) { return std::tuple(x * 2, tensor({1.0, 2.0}), x[0]); });
  const Tensor x = ones({2, 2});
  const auto [doubled, constant, view] = once_replayed(f, x);
  constant.zero_();
  view.fill_(5);
  CHECK_SAME(std::get<1>(f(x)), tensor({1.0, 2.0}));
  CHECK_SAME(doubled, full({2, 2}, 2.0));
  CHECK_SAME(x, tensor({{5.0, 5.0}, {1.0, 1.0}}));
  view.mul_(ones({2}, {.requires_grad = true}));
  CHECK(x.requires_grad());
}

TEST_CASE("where a tensor starts is data, unless as_strided looks at it") {
  const Tensor all = arange(12.0);
  const auto twice = compile([](const Tensor& x) { return x * 2; });
  const auto window = compile([](const Tensor& x) { return x.as_strided({2}, {1}, 4) + 0; });
  for (int start = 0; start < 20; ++start) {
    CHECK_SAME(twice(all.narrow(0, start / 2, 2)), all.narrow(0, start / 2, 2) * 2);
    CHECK_SAME(window(all.narrow(0, start / 10, 2)), tensor({4.0, 5.0}));
  }
  CHECK_EQ(twice.report().programs.size(), 1);
  CHECK_GT(window.report().replayed_calls, 0);
}

TEST_CASE("arguments that alias each other get another program") {
  const OnHost on_host;
  const auto f = compile([](const Tensor& a, const Tensor& b) { return a.add_(1) * b; });
  once_replayed(f, zeros({3}), zeros({3}));
  const Tensor both = zeros({3});
  CHECK_SAME(f(both, both), ones({3}));
  float memory[3] = {};
  for (int i = 1; i <= calls_until_replay; ++i) {
    CHECK_SAME(f(from_blob(memory, {3}), from_blob(memory, {3})), full({3}, 1.0 * i * i));
  }
}

TEST_CASE("the thread's modes are watched") {
  const auto f = compile([](const Tensor& w) { return std::pair(w.mm(w), ones({1})); });
  const Tensor w = ones({2, 2}, {.requires_grad = true});
  CHECK(once_replayed(f, w).first.requires_grad());
  {
    const NoGrad off;
    CHECK_FALSE(f(w).first.requires_grad());
  }
  {
    const Autocast mixed(w.device(), {.dtype = bfloat16});
    CHECK_EQ(once_replayed(f, w).first.dtype(), bfloat16);
  }
  set_default_dtype(float64);
  const DType made = f(w).second.dtype();
  set_default_dtype(float32);
  CHECK_EQ(made, float64);
}

TEST_CASE("a replay counts its writes, so that an older tape notices them") {
  const auto f = compile([](const Tensor& x) { return x.mul_(2); });
  const Tensor x = ones({2});
  once_replayed(f, x);
  const Tensor y = (x * ones({2}, {.requires_grad = true})).sum();
  f(x);
  CHECK_THROWS_AS(y.backward(), AutogradError);
}

TEST_CASE("a captured tensor is read live, and so is the one that takes its place") {
  Tensor w = ones({2});
  const auto f = compile(trust_captures([&](const Tensor& x) { return x * w; }));
  const Tensor x = full({2}, 2.0);
  once_replayed(f, x);
  w.fill_(3);
  CHECK_SAME(f(x), full({2}, 6.0));
  w.set_data(full({1}, 4.0));
  CHECK_SAME(once_replayed(f, x), full({2}, 8.0));
  w = full({1}, 5.0);
  CHECK_SAME(f(x), full({2}, 10.0));
  w.requires_grad_();
  CHECK(once_replayed(f, x).requires_grad());
}

TEST_CASE("a tensor that is both captured and passed is told apart once another is passed") {
  const Tensor w = full({2}, 3.0);
  const auto f = compile(trust_captures([&](const Tensor& x) { return x * w; }));
  once_replayed(f, w);
  CHECK_SAME(f(ones({2})), w);
  CHECK_SAME(once_replayed(f, ones({2})), w);

  SmallNet net;
  const auto g = compile([](const SmallNet& model, const Tensor& x) { return x - model.memory; });
  once_replayed(g, net, net.memory);
  CHECK_SAME(g(net, ones({4})), ones({4}));
}

TEST_CASE("captured layers and optimisers are watched, also when they are destroyed") {
  auto drop = std::make_unique<nn::Dropout>(1.0);
  const Tensor w = ones({2}, {.requires_grad = true});
  optim::SGD sgd({w}, {.lr = 0});
  const auto f = compile(trust_captures([&] {
    sgd.zero_grad();
    (*drop)(w).sum().backward();
    sgd.step();
    return w.detach().clone();
  }));
  CHECK_SAME(once_replayed(f), ones({2}));
  drop->p = 0;
  sgd.set_lr(0.5);
  CHECK_SAME(f(), full({2}, 0.5));
  sgd.param_groups()[0].set("maximize", 1);
  CHECK_SAME(once_replayed(f), full({2}, 4.0));
  drop = std::make_unique<nn::Dropout>(1.0);
  CHECK_SAME(f(), full({2}, 4.0));
}

TEST_CASE("a rate that the function reads as a number is watched as one") {
  const Tensor w = ones({2}, {.requires_grad = true});
  w.set_grad(zeros({2}));
  optim::SGD sgd({w}, {.lr = 1});
  const auto f = compile([](optim::SGD& optimizer) {
    optimizer.step();
    return full({}, optimizer.lr());
  });
  once_replayed(f, sgd);
  sgd.set_lr(2);
  CHECK_SAME(f(sgd), full({}, 2.0));
}

double unwatched = 1;

TEST_CASE("a later check throws, and names the op and both values") {
  unwatched = 0.5;
  const auto f = compile([](const Tensor& x) { return x * unwatched; }, {.check_every = 8});
  const Tensor x = ones({2});
  once_replayed(f, x);
  unwatched = 0.25;
  const std::string message = message_of<ValueError>([&] {
    for (int i = 0; i < 8; ++i) f(x);
  });
  CHECK_EQ(doctest::String(message.c_str()),
           doctest::Contains("mul(in0:float32[2], 0.5)` and is now"));
  CHECK_EQ(doctest::String(message.c_str()), doctest::Contains("0.25)"));
  CHECK_SAME(f(x), full({2}, 0.25));
}

TEST_CASE("checks come once in check_every calls at least, or never") {
  for (const int64_t every : {0, 20}) {
    const auto f = compile([](const Tensor& x) { return x + 1; }, {.check_every = every});
    const Tensor x = ones({2});
    for (int i = 0; i < 202; ++i) f(x);
    CHECK_EQ(f.report().recorded_calls, every == 0 ? 2 : 12);
  }
  CHECK_ERROR(ValueError, "check_every", compile([] {}, {.check_every = -1}));
}

TEST_CASE("the cache of programs is bounded, and keeps the latest used") {
  const auto f = compile([](const Tensor& x) { return x + 1; }, {.max_programs = 3});
  for (int64_t size = 2; size < 12; ++size) {
    once_replayed(f, ones({size}));
    once_replayed(f, ones({1}));
  }
  CHECK_EQ(f.report().programs.size(), 3);
  CHECK_GT(f.report().programs[0].replays, 50);
  CHECK_ERROR(ValueError, "max_programs", compile([] {}, {.max_programs = 0}));
}

}  // namespace
}  // namespace retape::testing
