#include "compiler/replayed.h"
#include "retape/custom_op.h"

namespace retape::testing {
namespace {

Tensor raw_product(const Tensor& a, const Tensor& b, float factor) {
  Tensor result = empty({a.size(0)});
  for (int64_t i = 0; i < a.size(0); ++i) {
    result.data_ptr<float>()[i] = a.accessor<float, 1>()[i] * b.accessor<float, 1>()[i] * factor;
  }
  return result;
}

/// The value and the gradient of a function around an op.
std::vector<Tensor> around(const CustomOp& op, const Tensor& x) {
  const Tensor y = (op(op(x.sin()) + 1) * x).sum();
  return {y.detach(), autograd::grad({y}, {x})[0]};
}

template <class F>
CompileReport report_after_random_calls(F function) {
  const auto compiled = compile(trust_captures(function));
  for (int i = 0; i < calls_until_replay; ++i) {
    const Tensor x = randn({5}, {.requires_grad = true});
    const std::vector<Tensor> expected = function(x);
    const std::vector<Tensor> results = compiled(x);
    for (size_t k = 0; k < results.size(); ++k) CHECK_SAME(results[k], expected[k]);
  }
  return compiled.report();
}

TEST_CASE("a custom op on raw memory is one step of a program, with what it captures read live") {
  const OnHost on_host;
  float factor = 1;
  const CustomOp square = custom_op(
      "raw_square", [&](const Tensor& x) { return raw_product(x, x, factor); },
      [&](const Context& c) { return raw_product(c.input(0), c.grad(), 2 * factor); });
  const auto f = [&](const Tensor& x) { return around(square, x); };
  const std::string listing = to_string(report_after_random_calls(f).programs.at(0));
  CHECK_EQ(doctest::String(listing.c_str()), doctest::Contains("raw_square.backward("));

  const auto compiled = compile(trust_captures(f));
  const Tensor x = randn({5}, {.requires_grad = true});
  for (int i = 0; i < calls_until_replay; ++i) {
    ++factor;
    CHECK_SAME(compiled(x)[1], f(x)[1]);
  }
  CHECK_GT(compiled.report().replayed_calls, 0);
}

TEST_CASE("a custom op may read values in its backward alone") {
  const OnHost on_host;
  const auto report = report_after_random_calls([](const Tensor& x) {
    return around(custom_op(
                      "scaled_back", [](const Tensor& a) { return a * 2; },
                      [](const Context& c) { return c.grad() * c.output().sum().item(); }),
                  x);
  });
  CHECK_GT(report.replayed_calls, 0);
}

TEST_CASE("a custom op that captures and is made inside the call runs eagerly, if it is raw") {
  const OnHost on_host;
  const auto report = report_after_random_calls([](const Tensor& x) {
    const float factor = x.size(0) > 0 ? 3 : 0;
    return around(custom_op(
                      "raw_local", [&](const Tensor& a) { return raw_product(a, a, factor); },
                      [](const Context& c) { return c.grad(); }),
                  x);
  });
  CHECK_EQ(report.replayed_calls, 0);
  CHECK_EQ(doctest::String(reasons_of(report).c_str()), doctest::Contains("calls raw_local"));

  const auto of_ops = report_after_random_calls([](const Tensor& x) {
    const int64_t factor = x.size(0);
    return around(custom_op(
                      "local", [&](const Tensor& a) { return a * factor; },
                      [&](const Context& c) { return c.grad() * factor; }),
                  x);
  });
  CHECK_GT(of_ops.replayed_calls, 0);
}

TEST_CASE("no result is reused across a custom op that writes to what it captures") {
  const OnHost on_host;
  const Tensor state = zeros({8});
  const CustomOp bump = custom_op(
      "raw_bump", [&](const Tensor& x) { return x * ++*state.data_ptr<float>(); },
      [](const Context& c) { return c.grad(); });
  const auto rise = [&](const Tensor& x) {
    const Tensor before = state * 2;
    bump(x);
    return state * 2 - before;
  };
  check_replayed(rise, ones({3}));
}

TEST_CASE("a custom op's write through a pointer is replayed, and another shape is an error") {
  const OnHost on_host;
  const CustomOp count = custom_op(
      "raw_count",
      [](const Tensor& counter) { return zeros({++*counter.data_ptr<int64_t>() < 20 ? 1 : 2}); },
      [](const Context& c) { return c.grad(); });
  const auto f =
      compile(trust_captures([&](const Tensor& counter) { count(counter); }), {.check_every = 0});
  const Tensor counter = tensor(0);
  for (int i = 0; i < 19; ++i) f(counter);
  CHECK_EQ(counter.item<int64_t>(), 19);
  CHECK_ERROR(ValueError, "another shape", f(counter));
}

}  // namespace
}  // namespace retape::testing
