// Dead work, repeats, constants and the arena. They are seen through kernels that nothing fuses.

#include "compiler/replayed.h"

namespace retape::testing {
namespace {

int64_t count_in(const CompiledProgram& program, std::string_view kernel) {
  const std::string listing = to_string(program);
  int64_t count = 0;
  for (size_t at = listing.find(kernel); at != std::string::npos; at = listing.find(kernel, at + 1))
    ++count;
  return count;
}

TEST_CASE("dead work is dropped") {
  const OnHost on_host;
  const CompiledProgram program = check_replayed(
      [](const Tensor& x) {
        x.softmax(0).mul_(2).sum();
        return x.cumsum(0);
      },
      randn({5}));
  CHECK_EQ(program.recorded_kernels, 4);
  CHECK_EQ(to_string(program), "out1:float32[1, 5, 1] = scan(in0:float32[1, 5, 1])\n");
}

TEST_CASE("an unused draw still moves the generator, and an unused index is still checked") {
  const auto f = compile([](const Tensor& x, const Tensor& index) {
    randn({4});
    x.index_select(0, index);
    return rand({4});
  });
  for (int i = 0; i < calls_until_replay; ++i) {
    manual_seed(i);
    randn({4});
    const Tensor expected = rand({4});
    manual_seed(i);
    CHECK_SAME(f(ones({2}), tensor({1})), expected);
  }
  CHECK_ERROR(IndexError, "out of", f(ones({2}), tensor({2})));
  CHECK_EQ(f.report().eager_calls, 0);
}

TEST_CASE("a repeat is dropped, unless its input or either result is written") {
  const Tensor x = randn({5});
  const auto softmaxes = [&](const auto& function) {
    return count_in(check_replayed(function, x), "softmax");
  };
  CHECK_EQ(softmaxes([](const Tensor& a) { return a.softmax(0) * a.softmax(0); }), 1);
  CHECK_EQ(softmaxes([](const Tensor& a) { return a.softmax(0) * a.log_softmax(0); }), 2);
  CHECK_EQ(softmaxes([](const Tensor& a) {
             const Tensor own = a.clone();
             const Tensor before = own.softmax(0);
             return before * own.mul_(2).softmax(0);
           }),
           2);
  CHECK_EQ(softmaxes([](const Tensor& a) {
             const Tensor changed = a.softmax(0).add_(1);
             return changed * a.softmax(0);
           }),
           2);
  CHECK_EQ(softmaxes([](const Tensor& a) { return std::vector{a.softmax(0), a.softmax(0)}; }), 2);
}

TEST_CASE("a large result is computed again rather than kept alive") {
  const CompiledProgram program = check_replayed(
      [](const Tensor& x) {
        const Tensor first = x.softmax(0).amax();
        return first * x.softmax(0);
      },
      randn({1000}));
  CHECK_EQ(count_in(program, "softmax"), 2);
}

TEST_CASE("small constants are folded, and large ones are not") {
  const OnHost on_host;
  const auto f = [](const Tensor& x) { return x * arange(x.numel()).to(float32).softmax(0); };
  CHECK_EQ(check_replayed(f, randn({50})).kernels, 1);
  const auto written_twice = [](const Tensor& x) {
    const Tensor unit = zeros({5});
    unit[2].fill_(1);
    return unit.softmax(0) * x;
  };
  CHECK_EQ(count_in(check_replayed(written_twice, randn({5})), "softmax"), 0);
  CHECK_EQ(count_in(check_replayed(f, randn({50000})), "softmax"), 1);
}

TEST_CASE("values that are not alive at once share the arena") {
  const auto f = [](Tensor x, int steps) {
    for (int i = 0; i < steps; ++i) x = x.softmax(0).cumsum(0);
    return x;
  };
  const Tensor x = randn({1024});
  const int64_t bytes = check_replayed(f, x, 100).arena_bytes;
  CHECK_EQ(bytes, check_replayed(f, x, 2).arena_bytes);
  CHECK_LT(bytes, 3 * x.numel() * x.element_size());
}

TEST_CASE("neighbouring gaps in the arena join, whichever is freed first") {
  // The results are outside the arena, so nothing else lies between its three values.
  const auto f = [](const Tensor& x, bool is_swapped) {
    const Tensor a = x.softmax(0);
    const Tensor b = x.log_softmax(0);
    const Tensor product = is_swapped ? dot(b, a) : dot(a, b);
    const Tensor twice_as_long = x.expand({2, x.numel()}).contiguous();
    return std::vector{product, twice_as_long.amax()};
  };
  const Tensor x = randn({4096});
  for (const bool is_swapped : {false, true}) {
    CHECK_LT(check_replayed(f, x, is_swapped).arena_bytes, 3 * x.numel() * x.element_size());
  }
}

}  // namespace
}  // namespace retape::testing
