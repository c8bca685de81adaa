// What a team does when it has to share its cores.

#include <omp.h>
#include <sched.h>

#include <atomic>
#include <thread>

#include "process.h"
#include "skip.h"
#include "support/check.h"

namespace retape::testing {
namespace {

TEST_CASE("a team that waits for cores is halved, and keeps its pieces") {
  const std::string statistics = contents("/proc/thread-self/schedstat");
  skip_if(statistics.empty() || statistics == "0 0 0\n",
          "this kernel does not say how long a thread waits");
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  REQUIRE(sched_setaffinity(0, sizeof(one), &one) == 0);
  for (const int count : {2, 5}) {
    set_num_threads(count);
    std::atomic<int> team = count;
    // A busy thread on the same core makes the team's threads wait, even if they sleep between
    // regions.
    const std::jthread busy([](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
      }
    });
    for (int turn = 0; turn < 5'000 && team == count; ++turn) {
      std::vector<int64_t> ends(count);
      parallel_for(10 * int64_t{count}, 1, [&](int64_t begin, int64_t end) {
        ends[begin / 10] = end;
        team = omp_get_num_threads();
        ones({200'000}).exp_();
      });
      for (int piece = 0; piece < count; ++piece) REQUIRE(ends[piece] == 10 * (piece + 1));
    }
    CHECK(team == (count + 1) / 2);
  }
}

}  // namespace
}  // namespace retape::testing
