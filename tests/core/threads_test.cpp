
#include <algorithm>
#include <atomic>
#include <thread>

#include "support/check.h"

namespace retape {
namespace {

class FourThreads {
 public:
  FourThreads() { set_num_threads(4); }
  ~FourThreads() { set_num_threads(usual_); }

 private:
  int usual_ = get_num_threads();
};

TEST_CASE_FIXTURE(FourThreads,
                  "parallel_for covers each item once, in pieces of at least a grain") {
  for (const int64_t count : {0, 1, 9, 19, 20, 39, 41, 1003}) {
    std::vector<int> visits(count);
    std::atomic<int> pieces = 0;
    std::atomic<int> too_small = 0;
    parallel_for(count, 10, [&](int64_t begin, int64_t end) {
      ++pieces;
      if (end - begin < std::min<int64_t>(count, 10)) ++too_small;
      for (int64_t i = begin; i < end; ++i) ++visits[i];
    });
    CHECK(std::ranges::count(visits, 1) == count);
    CHECK(too_small == 0);
    CHECK(pieces == (count == 0 ? 0 : std::clamp<int64_t>(count / 10, 1, 4)));
  }
}

TEST_CASE_FIXTURE(FourThreads, "a parallel_for inside another stays on its thread") {
  std::atomic<int> items = 0;
  std::atomic<int> strays = 0;
  parallel_for(4, 1, [&](int64_t /*begin*/, int64_t /*end*/) {
    const std::thread::id outer = std::this_thread::get_id();
    parallel_for(100, 1, [&](int64_t begin, int64_t end) {
      items += static_cast<int>(end - begin);
      if (std::this_thread::get_id() != outer) ++strays;
    });
  });
  CHECK(items == 400);
  CHECK(strays == 0);
}

TEST_CASE_FIXTURE(FourThreads, "an exception on a worker reaches the caller") {
  const auto fail_at_the_end = [](int64_t /*begin*/, int64_t end) {
    RETAPE_CHECK(end < 100, IndexError, "from a worker");
  };
  CHECK_ERROR(IndexError, "from a worker", parallel_for(100, 1, fail_at_the_end));
}

TEST_CASE_FIXTURE(FourThreads, "a thread count out of range changes nothing") {
  CHECK_ERROR(ValueError, "got 0", set_num_threads(0));
  CHECK_ERROR(ValueError, "set_num_threads", set_num_threads(1 << 20));
  CHECK(get_num_threads() == 4);
}

}  // namespace
}  // namespace retape
