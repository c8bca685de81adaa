// What cannot be replayed runs eagerly, and the report says why.

#include <thread>

#include "compiler/net.h"
#include "compiler/replayed.h"
#include "retape/ops/interceptor.h"
#include "retape/ops/linalg.h"
#include "retape/optim/lr_scheduler.h"
#include "retape/optim/sgd.h"

namespace retape::testing {
namespace {

constexpr int eager_rounds = 20;

/// `call` gets a compiled function and the number of the call.
template <class F, class Call>
void check_eager(const char* reason, F function, const Call& call) {
  CAPTURE(reason);
  const auto compiled = compile(trust_captures(function));
  for (int i = 0; i < eager_rounds; ++i) call(compiled, i);
  const CompileReport report = compiled.report();
  CHECK_EQ(report.replayed_calls, 0);
  CHECK_EQ(report.recorded_calls + report.eager_calls, eager_rounds);
  CHECK_EQ(doctest::String(to_string(report).c_str()), doctest::Contains(reason));

  const auto strict = compile(trust_captures(function), {.fullgraph = true});
  CHECK_ERROR(ValueError, reason, [&] {
    for (int i = eager_rounds; i < 2 * eager_rounds; ++i) call(strict, i);
  }());
}

/// For a function of one tensor, whose elements differ from call to call.
template <class F>
void check_eager(const char* reason, F function) {
  check_eager(reason, function, [&](const auto& compiled, int i) {
    const Tensor x = arange(-2.0, 2.0) + i % 3;
    CHECK_SAME(compiled(x), function(x));
  });
}

TEST_CASE("a function that looks at elements runs eagerly") {
  const OnHost on_host;
  check_eager("item()", [](const Tensor& x) { return x.sum().item<double>() > 0 ? x : -x; });
  check_eager("size depends on data", [](const Tensor& x) { return x.masked_select(x > 0); });
  check_eager("pointer", [](const Tensor& x) { return x * x.accessor<float, 1>()[0]; });
  check_eager("pointer", [](const Tensor& x) {
    const Tensor filled = empty({1});
    *filled.data_ptr<float>() = 3;
    return x * filled;
  });
  float outside[4] = {1, 2, 3, 4};
  check_eager("from_blob", [&](const Tensor& x) { return x * from_blob(outside, {4}); });
}

TEST_CASE("values from the host are constants") {
  const OnHost on_host;
  check_replayed(
      [](const Tensor& x) {
        const std::vector<std::vector<float>> nested = {{1, 2}, {3, 4}};
        return x * tensor(nested) + tensor(nested[0]) +
               tensor(std::vector<float>{5, 6}).add_(1) * tensor(2).item();
      },
      randn({2}));
}

TEST_CASE("a function that steers random numbers runs eagerly") {
  check_eager("seeds a generator", [](const Tensor& x) {
    manual_seed(3);
    return x + randn({4});
  });
  check_eager("neither the default nor an argument", [](const Tensor& x) {
    Generator own(3);
    return x + randn({4}, {.generator = &own});
  });
}

TEST_CASE("a function that changes watched state runs eagerly") {
  SmallNet net;
  check_eager(
      "changes argument 1, a module", [](SmallNet& model) { return full({}, ++model.calls); },
      [&](const auto& compiled, int i) { CHECK_SAME(compiled(net), full({}, i + 1)); });
  net.memory = zeros({});
  check_eager(
      "changes argument 1, a module",
      [](SmallNet& model) { return model.memory = model.memory + 1; },
      [&](const auto& compiled, int i) { CHECK_SAME(compiled(net), full({}, i + 1.0)); });
  std::vector<Tensor> two = {zeros({}), ones({})};
  check_eager(
      "changes argument 1, a tensor",
      [](std::vector<Tensor>& pair) { std::swap(pair[0], pair[1]); },
      [&](const auto& compiled, int i) {
        compiled(two);
        CHECK_SAME(two[1], full({}, i % 2 * 1.0));
      });
  check_eager(
      "changes what the function captures", [count = 0]() mutable { return full({}, ++count); },
      [](const auto& compiled, int i) { CHECK_SAME(compiled(), full({}, i % eager_rounds + 1)); });
}

TEST_CASE("a function that keeps a tensor runs eagerly") {
  Tensor kept;
  for (const bool is_same_handle : {true, false}) {
    const auto keep = [&](const Tensor& x) {
      Tensor y = x + 1;
      kept = is_same_handle ? y : y.detach();
      return y;
    };
    check_eager("keeps a tensor", keep, [&](const auto& compiled, int i) {
      compiled(full({}, i));
      CHECK_SAME(kept, full({}, i + 1));
    });
  }
  check_eager(
      "keeps a tensor", [&](const Tensor& x) { return (kept = x.exp()) * 2; },
      [&](const auto& compiled, int /*i*/) {
        const Tensor y = compiled(ones({}, {.requires_grad = true}));
        CHECK_SAME(autograd::grad({y}, {kept})[0], full({}, 2.0));
      });
}

TEST_CASE("a function that works on other threads runs eagerly") {
  const Tensor count = zeros({});
  check_eager(
      "another thread", [](const Tensor& x) { std::thread([&] { x.add_(1); }).join(); },
      [&](const auto& compiled, int i) {
        compiled(count);
        CHECK_SAME(count, full({}, i + 1.0));
      });
  check_eager("reaches other tensors", [](const Tensor& x) {
    Tensor doubled;
    std::thread([&] { doubled = x * 2; }).join();
    return doubled + 1;
  });
}

TEST_CASE("a function that steps a schedule runs eagerly") {
  optim::SGD sgd({ones({1}, {.requires_grad = true})}, {.lr = 1});
  optim::StepLR schedule(sgd, 10, {.gamma = 0.5});
  check_eager(
      "steps a schedule", [&] { schedule.step(); }, [](const auto& compiled, int) { compiled(); });
  CHECK_EQ(sgd.lr(), 0.25);
  check_eager(
      "cannot be watched", [](optim::StepLR& given) { given.step(); },
      [&](const auto& compiled, int) { compiled(schedule); });
}

TEST_CASE("a number that changes at every call is best passed as a tensor") {
  check_eager(
      "argument 2, a plain number; pass it as a 0-d tensor",
      [](const Tensor& x, double rate) { return x * rate; },
      [](const auto& compiled, int i) {
        CHECK_SAME(compiled(ones({}), i * 1.0), full({}, i * 1.0));
      });
}

TEST_CASE("a function that differs from the start runs eagerly") {
  int count = 0;
  check_eager(
      "does something else", [&] { return ones({}) * ++count; },
      [](const auto& compiled, int i) { CHECK_SAME(compiled(), full({}, i + 1.0)); });
}

TEST_CASE("a hook runs at every call, also one that is added later") {
  const Tensor w = ones({2}, {.requires_grad = true});
  const auto f = compile([](const Tensor& leaf) { leaf.sum().backward(); });
  for (int i = 0; i < calls_until_replay; ++i) f(w);
  int runs = 0;
  HookHandle hook = w.register_hook([&](const Tensor& /*grad*/) { ++runs; });
  for (int i = 0; i < eager_rounds; ++i) f(w);
  CHECK_EQ(runs, eager_rounds);
  CHECK_EQ(reasons_of(f.report()), "it runs a hook\n");
  hook.remove();
  const int64_t replays = f.report().replayed_calls;
  f(w);
  CHECK_EQ(f.report().replayed_calls, replays + 1);
}

TEST_CASE("a backward into a tape from before the call runs eagerly") {
  const Tensor w = ones({}, {.requires_grad = true});
  check_eager(
      "has a grad_fn", [](const Tensor& y) { (y * 2).backward(); },
      [&](const auto& compiled, int i) {
        w.set_grad({});
        compiled(w * i);
        CHECK_SAME(w.grad(), full({}, 2.0 * i));
      });
}

TEST_CASE("a matrix that cannot be factorised gets eager's error, and the next is replayed") {
  const auto f = compile([](const Tensor& a) { return linalg::cholesky(a * 4); });
  for (int i = 0; i < calls_until_replay; ++i) f(eye(2));
  const int64_t replays = f.report().replayed_calls;
  CHECK_EQ(message_of<Error>([&] { f(-eye(2)); }),
           message_of<Error>([&] { linalg::cholesky(-eye(2)); }));
  CHECK_SAME(f(eye(2)), 2 * eye(2));
  CHECK_EQ(f.report().replayed_calls, replays + 1);
}

TEST_CASE("one compiled function calls another as part of its own program") {
  const auto inner = compile([](const Tensor& x) { return x.sin(); });
  for (int i = 0; i < calls_until_replay; ++i) inner(ones({3}));
  check_replayed([&](const Tensor& x) { return inner(x + 1) * 2; }, randn({3}));
}

TEST_CASE("an interceptor sees the ops of a compiled function") {
  struct Counter : Interceptor {
    TensorList forward(const OpCall& call) override {
      ++ops;
      return call.run(call.inputs);
    }
    int ops = 0;
  } counter;
  const auto f = compile([](const Tensor& x) { return x.sin().cos(); }, {.fullgraph = true});
  const Tensor x = ones({3});
  for (int i = 0; i < calls_until_replay; ++i) f(x);
  const InterceptorScope counting(counter);
  f(x);
  CHECK_EQ(counter.ops, 2);
}

}  // namespace
}  // namespace retape::testing
