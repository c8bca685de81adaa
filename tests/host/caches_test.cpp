#include <sys/mman.h>

#include <latch>
#include <thread>

#include "model.h"
#include "process.h"
#include "support/check.h"

namespace retape::testing {
namespace {

constexpr size_t primitives_of_a_thread = 256;

// oneDNN does not tell the size of its cache, but its log says when it had to generate code. This
// case comes first, because oneDNN reads the variable only once.
TEST_CASE("oneDNN's own cache is emptied too") {
  const auto generates_code_again = [] {
    setenv("ONEDNN_VERBOSE", "2", 1);
    set_num_threads(1);
    // A new thread has no primitives of its own, so it has to ask oneDNN.
    const auto misses_on_new_thread = [] {
      dup2(memfd_create("log", 0), STDOUT_FILENO);
      std::thread([] { expect(convolves_in_onednn(), "the convolution is right"); }).join();
      std::fflush(stdout);
      return contents("/proc/self/fd/1").find("cache_miss") != std::string::npos;
    };
    expect(misses_on_new_thread(), "the first convolution generates code");
    expect(!misses_on_new_thread(), "the second finds that code in oneDNN's cache");
    cpu::empty_cache();
    return misses_on_new_thread();
  };
  CHECK(failure_in_child(generates_code_again) == "");
}

TEST_CASE("what a thread and its team keep is counted, and emptied") {
  CHECK(cpu::primitives_cached() == 0);
  set_num_threads(3);
  REQUIRE(learns());
  CHECK(cpu::memory_cached() > mib);
  CHECK(cpu::primitives_cached() > 0);
  cpu::empty_cache();
  CHECK(cpu::memory_cached() == 0);
  CHECK(cpu::primitives_cached() == 0);
  CHECK(learns());
}

TEST_CASE("what another thread keeps is counted, and goes when it ends") {
  std::latch has_trained(1);
  std::latch may_end(1);
  std::thread other([&] {
    set_num_threads(1);
    CHECK(convolves_in_onednn());
    has_trained.count_down();
    may_end.wait();
  });
  has_trained.wait();
  cpu::empty_cache();
  CHECK(cpu::memory_cached() > 0);
  CHECK(cpu::primitives_cached() > 0);
  may_end.count_down();
  other.join();
  CHECK(cpu::memory_cached() == 0);
  CHECK(cpu::primitives_cached() == 0);
}

TEST_CASE("the primitives keep to their bounds") {
  set_num_threads(1);
  cpu::empty_cache();
  for (int64_t i = 0; i < 450; ++i) {
    REQUIRE(convolves_in_onednn(4 + i / 20, 4 + i % 20));
  }
  CHECK(cpu::primitives_cached() == primitives_of_a_thread);
}

/// How far the resident memory rises above its peak in the first `warm_up` steps.
size_t growth(int warm_up, int steps, FunctionRef<void(int64_t)> step) {
  size_t warm = 0;
  size_t peak = 0;
  for (int i = 0; i < steps; ++i) {
    step(i);
    if (i % 50 == 49) peak = std::max(peak, resident_bytes());
    if (i < warm_up) warm = peak;
  }
  MESSAGE(
      fmt::format("{} KiB after {} steps, {} after {}", warm >> 10, warm_up, peak >> 10, steps));
  return peak - warm;
}

TEST_CASE("memory is flat over 100,000 steps on changing lengths") {
  set_num_threads(1);
  nn::Embedding tokens(50, 8);
  nn::Linear head(8, 4);
  optim::Adam adam({tokens.weight, head.weight, head.bias});
  const auto step = [&](int64_t i) {
    const int64_t count = 1 + i % 7;
    const Tensor states = tokens(randint(0, 50, {count, 1 + i % 211}));
    adam.zero_grad();
    cross_entropy(head(softmax(states, 1).tanh().mean(1)), randint(0, 4, {count})).backward();
    adam.step();
  };
  CHECK(growth(10'000, 100'000, step) < mib);
}

/// More shapes than the caches hold, so that each step generates code and evicts some.
size_t growth_on_new_shapes(int warm_up, int steps) {
  set_num_threads(1);
  Net net = seeded_net();
  optim::Adam adam(net.parameters());
  return growth(warm_up, steps, [&](int64_t i) {
    train_step(net, adam, batch_of({1 + i % 7, 4 + i % 13, 4 + i % 17}));
    if (i % 4 == 0) REQUIRE(convolves_in_onednn(3 + i % 37, 3 + i % 41));
  });
}

TEST_CASE("memory is flat while every step brings a new shape") {
  CHECK(growth_on_new_shapes(600, 1'500) < 4 * mib);
}

TEST_CASE("long run: 100,000 such steps" * doctest::skip()) {
  CHECK(growth_on_new_shapes(10'000, 100'000) < 4 * mib);
}

}  // namespace
}  // namespace retape::testing
