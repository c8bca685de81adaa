#include <sys/resource.h>

#include "failing_malloc.h"
#include "model.h"
#include "process.h"
#include "retape/compile.h"
#include "support/check.h"

namespace retape::testing {
namespace {

bool runs_out(FunctionRef<void()> work) {
  try {
    work();
  } catch (const OutOfMemory&) {
    return true;
  } catch (const std::bad_alloc&) {
    if (!IS_STATIC_BUILD) throw;
    return true;
  }
  return false;
}

bool runs_out_after(int64_t allowed, FunctionRef<void()> work) {
  const AllocationLimit limit(allowed);
  return runs_out(work);
}

/// A failed allocation frees the cached blocks. Unlike empty_cache, it keeps the primitives.
int64_t blocks_in_use() {
  REQUIRE(runs_out([] { empty({int64_t{1} << 56}); }));
  return live_blocks();
}

/// Runs `work` in children with more and more address space, until one has enough. Each of the
/// others must throw, and succeed once its limit is lifted. Returns how many of those there were.
int failures_under_rising_limits(int threads, FunctionRef<bool()> work) {
  constexpr int ran_out = 3;
  int failures = 0;
  for (size_t room = 0;; room += room < 256 * mib ? 12 * mib : room / 8) {
    const std::string outcome = failure_in_child([&] {
      set_num_threads(threads);
      rlimit usual = {};
      getrlimit(RLIMIT_AS, &usual);
      const rlimit tight = {mapped_bytes() + room, usual.rlim_max};
      setrlimit(RLIMIT_AS, &tight);
      bool is_right = false;
      if (!runs_out([&] { is_right = work(); })) return is_right;
      setrlimit(RLIMIT_AS, &usual);
      if (work()) std::_Exit(ran_out);
      return false;
    });
    if (outcome.empty()) return failures;
    CAPTURE(room / mib);
    REQUIRE(outcome == fmt::format("exit status {}", ran_out));
    ++failures;
  }
}

// These two come first, so that the children start without plugin, libraries or threads.
TEST_CASE("a process whose address space is limited throws, and recovers when it is raised") {
  CHECK(failures_under_rising_limits(3, [] { return learns(); }) > 10);
}

// glibc keeps the stacks of a few ended threads, which hides a lack of room from a small team.
TEST_CASE("a large team starts or throws, whatever room is left") {
  const auto sums = [] { return ones(1 << 20).sum().item<int64_t>() == 1 << 20; };
  CHECK(failures_under_rising_limits(16, sums) > 10);
}

struct Images {
  void step() { train_step(net, optimizer, batch); }

  BatchSize size;
  DType dtype;
  data::Batch batch = batch_of(size, dtype);
  Net net = seeded_net(dtype);
  optim::Adam optimizer{net.parameters()};
};

struct SequenceNet : nn::Module {
  void members(nn::Visitor& v) override {
    v("tokens", tokens);
    v("lstm", lstm);
    v("encoder", encoder);
  }

  nn::Embedding tokens{8, 8};
  nn::LSTM lstm{8, 8};
  nn::TransformerEncoderLayer encoder{8, 2, {.dim_feedforward = 16}};
};

struct Sequences {
  void step() {
    manual_seed(6);
    optimizer.zero_grad();
    const Tensor scores = net.encoder(net.lstm(net.tokens(text)).output);
    cross_entropy(scores.flatten(0, 1), text.flatten()).backward();
    nn::clip_grad_norm_(optimizer.parameters(), 0.1);
    optimizer.step();
  }

  Tensor text = arange(6).view({3, 2});
  SequenceNet net;
  optim::SGD optimizer{net.parameters(), {.lr = 0.1, .momentum = 0.9}};
};

/// Fails the first allocation of a run's step, then in a new run the second, and so on. Taking the
/// step again must give what an undisturbed run does, and nothing may be left allocated.
template <class Run>
void fail_each_allocation(int disturbed_step, const auto&... arguments) {
  const auto parameters_after = [&](int64_t allowed, bool& failed) {
    manual_seed(1);
    Run run{arguments...};
    for (int step = 0; step < 2; ++step) {
      if (step == disturbed_step) {
        blocks_in_use();
        failed = runs_out_after(allowed, [&] { run.step(); });
        if (!failed) continue;
      }
      run.step();
    }
    return nn::parameters_to_vector(run.net.parameters()).detach();
  };
  bool failed = false;
  const Tensor expected = parameters_after(INT64_MAX, failed);
  const int64_t blocks = blocks_in_use();
  int64_t allowed = 0;
  for (failed = true; failed; ++allowed) {
    CAPTURE(allowed);
    REQUIRE(equal(parameters_after(allowed, failed), expected));
    REQUIRE(blocks_in_use() == blocks);
  }
  CHECK(allowed > 30);
}

TEST_CASE("each allocation of a training step may fail") {
  set_num_threads(1);
  for (const int step : {0, 1}) {
    fail_each_allocation<Images>(step, small, float32);
    fail_each_allocation<Images>(step, small, float64);
    fail_each_allocation<Sequences>(step);
  }
}

/// Takes a step that is compiled either whole, or up to the scores.
struct CompiledSteps {
  static Tensor scores_of(nn::Sequential& model, const Tensor& x) { return model(x); }
  static Tensor whole_step(nn::Sequential& model, optim::Adam& adam, const Tensor& x) {
    return finish(adam, model(x));
  }
  static Tensor finish(optim::Adam& adam, const Tensor& scores) {
    adam.zero_grad();
    Tensor loss = scores.square().mean();
    loss.backward();
    adam.step();
    return loss;
  }

  void step() try {
    is_whole ? whole(net, optimizer, batch) : finish(optimizer, scores(net, batch));
  } catch (const std::bad_alloc&) {
    // The templates of rt::compile are a part of this program, and so is their `new`.
    throw OutOfMemory(out_of_memory);
  }

  static inline const OutOfMemory out_of_memory{"new"};

  bool is_whole;
  Tensor batch = randn({3, 4});
  nn::Sequential net{nn::Linear(4, 5), nn::Tanh(), nn::Linear(5, 2)};
  optim::Adam optimizer{net.parameters()};
  Compiled<decltype(&whole_step)> whole = compile(whole_step);
  Compiled<decltype(&scores_of)> scores = compile(scores_of);
};

// A call that has done its work does not throw for lack of memory to record it in, so some of these
// failures go unseen.
TEST_CASE("each allocation of a compiled call may fail, and later calls are replayed") {
  set_num_threads(1);
  for (const bool is_whole : {true, false}) {
    const auto parameters_after = [&](int disturbed_step, int64_t allowed, int64_t& asked) {
      manual_seed(1);
      CompiledSteps run{is_whole};
      for (int step = 0; step < 8; ++step) {
        if (step == disturbed_step) {
          blocks_in_use();
          const int64_t before = allocations_made();
          const bool failed = runs_out_after(allowed, [&] { run.step(); });
          asked = allocations_made() - before;
          if (!failed) continue;
        }
        run.step();
      }
      REQUIRE(run.whole.report().replayed_calls + run.scores.report().replayed_calls > 0);
      return nn::parameters_to_vector(run.net.parameters()).detach();
    };
    for (const int step : {1, 2, 3}) {
      CAPTURE(step);
      int64_t needed = 0;
      const Tensor expected = parameters_after(step, INT64_MAX, needed);
      const int64_t blocks = blocks_in_use();
      for (int64_t allowed = 0, asked = 0; allowed < needed; ++allowed) {
        REQUIRE(equal(parameters_after(step, allowed, asked), expected));
        REQUIRE(blocks_in_use() == blocks);
      }
      CHECK(needed > 0);
    }
  }
}

// In float64, because oneDNN lets a failed `new` escape from its own parallel regions.
TEST_CASE("an allocation may fail on a kernel's other threads") {
  set_num_threads(2);
  Images run{{8, 24, 24}, float64};
  const auto work = [&] {
    run.step();
    expect(multiplies_in_openblas(), "the product is right");
  };
  work();
  int64_t allowed = 0;
  for (bool failed = true; failed; ++allowed) {
    cpu::empty_cache();
    failed = runs_out_after(allowed, work);
  }
  CHECK(allowed > 30);
  CHECK(learns());
}

TEST_CASE("each allocation of a prefetching loader may fail") {
  set_num_threads(1);
  data::DataLoader loader(data::TensorDataset({arange(6)}), {.batch_size = 2, .prefetch = 2});
  int64_t sum = 0;
  const auto add_up = [&] {
    sum = 0;
    for (const data::Batch& batch : loader) sum += batch[0].sum().item<int64_t>();
  };
  add_up();
  int64_t allowed = 0;
  while (runs_out_after(allowed, add_up)) ++allowed;
  CHECK(allowed > 5);
  CHECK(sum == 15);
}

TEST_CASE("a tape is freed without memory") {
  const Tensor leaf = ones({1}, {.requires_grad = true});
  (leaf * 2).backward();
  const int64_t blocks = blocks_in_use();
  std::vector<Tensor> branches(1000);
  for (Tensor& branch : branches) branch = leaf.sin().cos();
  Tensor joined = cat(std::exchange(branches, {}));
  CHECK_FALSE(runs_out_after(0, [&] { joined = Tensor(); }));
  CHECK(blocks_in_use() == blocks);
}

}  // namespace
}  // namespace retape::testing
