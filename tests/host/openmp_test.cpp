#include <omp.h>

#include <latch>
#include <thread>

#include "model.h"
#include "process.h"
#include "support/check.h"

namespace retape::testing {
namespace {

/// Large enough for each library to share out, and exact.
bool multiplies(DType dtype) {
  const Tensor x = ones({200, 200}, {.dtype = dtype});
  const Tensor images = ones({3, 8, 32, 32}, {.dtype = dtype});
  const Tensor filters = ones({16, 8, 3, 3}, {.dtype = dtype});
  return (matmul(x, x) == 200).all().item<bool>() &&
         (conv2d(images, filters) == 72).all().item<bool>();
}

TEST_CASE("calls inside the host's parallel region start no threads") {
  set_num_threads(4);
  omp_set_max_active_levels(4);
  Net nets[] = {seeded_net(float32), seeded_net(float64)};
  Tensor trained[2];
  size_t threads_seen[2] = {};
#pragma omp parallel for num_threads(2)
  for (int i = 0; i < 2; ++i) {
    trained[i] = train(nets[i], large);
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
    CHECK(started == count);
  }
}

TEST_CASE("products are right whatever the host has told OpenMP") {
  set_num_threads(8);
  for (const DType dtype : {float32, float64}) {
    omp_set_dynamic(1);
    CHECK(multiplies(dtype));
    omp_set_dynamic(0);
    omp_set_max_active_levels(0);
    CHECK(multiplies(dtype));
    omp_set_max_active_levels(1);
#pragma omp parallel num_threads(1)
    CHECK(multiplies(dtype));
  }
}

TEST_CASE("more threads multiply at once than OpenBLAS has buffers for") {
  constexpr int count = 200;
  set_num_threads(1);
  const Tensor x = ones({300, 300}, {.dtype = float64});
  std::vector<double> corners(count);
  std::latch start(count);
  std::vector<std::jthread> threads;
  for (double& corner : corners) {
    threads.emplace_back([&] {
      start.arrive_and_wait();
      corner = matmul(x, x)[-1][-1].item<double>();
    });
  }
  threads.clear();
  CHECK(corners == std::vector<double>(count, 300));
}

TEST_CASE("several threads each have a team") {
  set_num_threads(3);
  std::vector<std::jthread> threads;
  for (const DType dtype : {float32, float32, float64, float64}) {
    threads.emplace_back([dtype] {
      for (int round = 0; round < 5; ++round) CHECK(multiplies(dtype));
    });
  }
}

}  // namespace
}  // namespace retape::testing
