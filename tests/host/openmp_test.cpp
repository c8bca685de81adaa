#include <omp.h>

#include <array>
#include <latch>
#include <thread>

#include "model.h"
#include "process.h"
#include "support/check.h"

namespace retape::testing {
namespace {

bool multiplies() { return multiplies_in_openblas() && convolves_in_onednn(); }

TEST_CASE("calls inside the host's parallel region start no threads") {
  set_num_threads(4);
  omp_set_max_active_levels(4);
  Net nets[] = {seeded_net(float32), seeded_net(float64)};
  Tensor trained[2];
  size_t threads_seen[2] = {};
#pragma omp parallel for num_threads(2)
  for (int i = 0; i < 2; ++i) {
    trained[i] = train(nets[i], large);
    CHECK(multiplies());
    parallel_for(100, 1, [&](int64_t begin, int64_t /*end*/) {
      if (begin == 0) threads_seen[i] = thread_count();
    });
  }
  CHECK(threads_seen[0] == 2);
  CHECK(threads_seen[1] == 2);

  set_num_threads(1);
  CHECK_SAME(trained[0], train_seeded_net(large, float32));
  CHECK_SAME(trained[1], train_seeded_net(large, float64));
}

TEST_CASE("retape's thread count, not the host's, bounds its threads") {
  omp_set_num_threads(7);
  for (const int count : {1, 3}) {
    set_num_threads(count);
    const size_t before = thread_count();
    size_t started = 0;
    std::thread([&] {
      omp_set_num_threads(7);
      CHECK(learns());
      started = thread_count() - before;
    }).join();
    CHECK(started <= count);
    CHECK(2 * started >= count);  // on a busy machine the team is halved
  }
}

TEST_CASE("products are right whatever the host has told OpenMP") {
  set_num_threads(8);
  omp_set_dynamic(1);
  CHECK(multiplies());
  omp_set_dynamic(0);
  omp_set_max_active_levels(0);
  CHECK(multiplies());
  omp_set_max_active_levels(1);
#pragma omp parallel num_threads(1)
  CHECK(multiplies());
}

TEST_CASE("OpenBLAS's products are cut into tiles for any number of threads") {
  const auto whole_numbers = [](int64_t rows, int64_t columns) {
    return randint(-3, 4, {rows, columns, 2}).to(float32).view_as_complex();
  };
  for (const auto [rows, columns, depth] : {std::array{71, 73, 67}, {2, 3, 50'000}, {999, 5, 61}}) {
    const Tensor a = whole_numbers(rows, depth);
    const Tensor b = whole_numbers(depth, columns);
    set_num_threads(1);
    const Tensor expected = matmul(a, b);
    for (const int threads : {2, 4, 6, 7}) {
      set_num_threads(threads);
      CHECK(equal(matmul(a, b), expected));
      CHECK(equal(matmul(b.t(), a.t()), expected.t()));
    }
  }
}

TEST_CASE("more threads multiply at once than OpenBLAS has buffers for") {
  constexpr int count = 200;
  set_num_threads(1);
  std::latch start(count);
  std::vector<std::jthread> threads;
  for (int i = 0; i < count; ++i) {
    threads.emplace_back([&] {
      start.arrive_and_wait();
      CHECK(multiplies_in_openblas(300));
    });
  }
}

TEST_CASE("several threads each have a team") {
  set_num_threads(3);
  std::vector<std::jthread> threads;
  for (int i = 0; i < 4; ++i) {
    threads.emplace_back([] {
      for (int round = 0; round < 5; ++round) CHECK(multiplies());
    });
  }
}

}  // namespace
}  // namespace retape::testing
