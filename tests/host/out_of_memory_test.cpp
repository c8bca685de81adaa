#include <sys/resource.h>

#include "failing_malloc.h"
#include "model.h"
#include "process.h"
#include "support/check.h"

namespace retape::testing {
namespace {

constexpr size_t mib = size_t{1} << 20;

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
  const Shortage shortage(allowed);
  return runs_out(work);
}

/// A failed allocation frees the cached blocks. Unlike empty_cache, it keeps the primitives.
int64_t blocks_in_use() {
  REQUIRE(runs_out([] { empty({int64_t{1} << 56}); }));
  return live_blocks();
}

// It comes first, so that the children start without plugin, libraries or threads.
TEST_CASE("a process whose address space is limited throws, and recovers when it is raised") {
  constexpr int ran_out = 3;
  int failures = 0;
  for (size_t room = 0;; room += room < 256 * mib ? 12 * mib : room / 8) {
    const std::string outcome = failure_in_child([&] {
      set_num_threads(3);
      rlimit usual = {};
      getrlimit(RLIMIT_AS, &usual);
      const rlimit tight = {mapped_bytes() + room, usual.rlim_max};
      setrlimit(RLIMIT_AS, &tight);
      bool learned = false;
      if (!runs_out([&] { learned = learns(); })) return learned;
      setrlimit(RLIMIT_AS, &usual);
      if (learns()) std::_Exit(ran_out);
      return false;
    });
    if (outcome.empty()) break;
    CAPTURE(room / mib);
    REQUIRE(outcome == fmt::format("exit status {}", ran_out));
    ++failures;
  }
  CHECK(failures > 10);
}

TEST_CASE("each allocation of a training step may fail") {
  set_num_threads(1);
  for (const DType dtype : {float32, float64}) {
    const data::Batch batch = batch_of(small, dtype);
    const Tensor expected = train_seeded_net(small, dtype);
    for (const int steps_before : {0, 1}) {
      const int64_t blocks = blocks_in_use();
      int64_t allowed = 0;
      for (bool failed = true; failed; ++allowed) {
        CAPTURE(allowed);
        {
          Net net = seeded_net(dtype);
          optim::Adam adam(net.parameters());
          int steps = 0;
          for (; steps < steps_before; ++steps) train_step(net, adam, batch);
          blocks_in_use();
          failed = runs_out_after(allowed, [&] { train_step(net, adam, batch); });
          // A failed step has changed neither the parameters nor the optimiser.
          for (steps += failed ? 0 : 1; steps < 3; ++steps) train_step(net, adam, batch);
          REQUIRE(equal(nn::parameters_to_vector(net.parameters()), expected));
        }
        REQUIRE(blocks_in_use() == blocks);
      }
      CHECK(allowed > 30);
    }
  }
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
