#include <omp.h>

#include <atomic>
#include <thread>

#include "model.h"
#include "process.h"
#include "support/check.h"

namespace retape::testing {
namespace {

constexpr std::string_view none;

bool learns_on_one_thread() { return learns() && get_num_threads() == 1 && thread_count() == 1; }

// The first two need a parent that has not used retape.
TEST_CASE("the child of a parent without threads may ask for them") {
  const auto learns_on_three = [] {
    set_num_threads(3);
    expect(learns(), "the child learns");
    std::atomic<int> team = 0;
    parallel_for(100, 1, [&](int64_t /*begin*/, int64_t /*end*/) { ++team; });
    return team == 3;
  };
  CHECK(failure_in_child(learns_on_three) == none);
}

TEST_CASE("a child works although its parent's own OpenMP threads are gone") {
  int team = 0;
#pragma omp parallel num_threads(3) reduction(+ : team)
  ++team;
  REQUIRE(team == 3);
  CHECK(failure_in_child(learns_on_one_thread) == none);
}

TEST_CASE("a child and a grandchild go on with the parent's training") {
  set_num_threads(3);
  for (const DType dtype : {float32, float64}) {
    Net net = seeded_net(dtype);
    optim::SGD sgd(net.parameters(), {.lr = 0.1});
    const data::Batch batch = batch_of(large, dtype);
    const auto first = train_step(net, sgd, batch).item<double>();
    const auto goes_on = [&] {
      set_num_threads(3);
      return train_step(net, sgd, batch).item<double>() < first && thread_count() == 1;
    };
    CHECK(failure_in_child([&] { return goes_on() && failure_in_child(goes_on).empty(); }) == none);
    CHECK(get_num_threads() == 3);
    CHECK(learns());
    CHECK(failure_in_child(learns_on_one_thread) == none);
    CHECK(train_step(net, sgd, batch).item<double>() < first);
  }
}

// AddressSanitizer's own allocator stays locked in a child if another thread was inside it.
#ifdef __SANITIZE_ADDRESS__
constexpr bool malloc_survives_fork = false;
#else
constexpr bool malloc_survives_fork = true;
#endif

TEST_CASE("a child finds no lock held by the threads that were computing" *
          doctest::skip(!malloc_survives_fork)) {
  set_num_threads(2);
  const Tensor shared = ones({200, 200}, {.requires_grad = true});
  const auto takes_every_lock = [&](int64_t size) {
    cpu::empty_cache();
    (shared * 2).sum().backward();
    return !registered_ops().empty() && multiplies_in_openblas(size) &&
           convolves_in_onednn(size, 4);
  };
  std::vector<std::jthread> busy;
  for (int i = 0; i < 3; ++i) {
    busy.emplace_back([&](const std::stop_token& stop) {
      for (int64_t turn = 0; !stop.stop_requested(); ++turn) {
        if (!takes_every_lock(20 + turn % 100)) FAIL_CHECK("a product in the parent is wrong");
      }
    });
  }
  for (int round = 0; round < 40; ++round) {
    REQUIRE(failure_in_child([&] { return takes_every_lock(100); }) == none);
  }
}

TEST_CASE("a child finishes an epoch that its parent was prefetching" *
          doctest::skip(!malloc_survives_fork)) {
  data::DataLoader loader(data::TensorDataset({arange(20)}), {.batch_size = 2, .prefetch = 3});
  auto batches = loader.begin();
  const auto finishes = [&] {
    std::vector<Tensor> seen;
    for (; batches != loader.end(); ++batches) seen.push_back((*batches)[0]);
    for (const data::Batch& batch : loader) seen.push_back(batch[0]);
    return equal(cat(seen), arange(40) % 20);
  };
  CHECK(failure_in_child(finishes) == none);
  CHECK(finishes());
}

}  // namespace
}  // namespace retape::testing
