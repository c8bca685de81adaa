#include <omp.h>

#include <atomic>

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

}  // namespace
}  // namespace retape::testing
