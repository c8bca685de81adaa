#pragma once

#include <sched.h>

namespace bench {

/// Until the end of the scope, keeps this thread, and the threads and processes that it starts, to
/// the first `count` of the cores that it may use.
class OnFirstCores {
 public:
  explicit OnFirstCores(int count) {
    sched_getaffinity(0, sizeof allowed_, &allowed_);
    cpu_set_t first{};
    for (int core = 0; core < CPU_SETSIZE && CPU_COUNT(&first) < count; ++core) {
      if (CPU_ISSET(core, &allowed_)) CPU_SET(core, &first);
    }
    sched_setaffinity(0, sizeof first, &first);
  }
  OnFirstCores(const OnFirstCores&) = delete;
  OnFirstCores& operator=(const OnFirstCores&) = delete;
  ~OnFirstCores() { sched_setaffinity(0, sizeof allowed_, &allowed_); }

 private:
  cpu_set_t allowed_{};
};

}  // namespace bench
