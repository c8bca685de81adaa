#pragma once

#include <condition_variable>
#include <cstdint>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

#include "retape/core/callback.h"
#include "retape/core/fork.h"
#include "retape/data/dataset.h"

namespace retape::detail {

struct LoadedBatch {
  data::Batch fields;
  bool used_generator = false;  ///< whether making it took random numbers
};

/// Makes batches `first` to `end` in order on a thread, at most `depth` ahead of those taken.
class Prefetcher {
 public:
  Prefetcher(Callback<LoadedBatch(int64_t)> make, int64_t first, int64_t end, int64_t depth);

  /// Waits for the next batch, and throws what making it threw.
  LoadedBatch take();

  /// In a forked child, which has not got the thread, it can be neither used nor destroyed.
  bool is_orphaned() const { return generation_ != fork_generation(); }

 private:
  struct Outcome {
    LoadedBatch batch;
    std::exception_ptr failure;
  };

  void work(const std::stop_token& stop, const Callback<LoadedBatch(int64_t)>& make, int card);
  Outcome& place_of(int64_t number) { return ready_[number % std::ssize(ready_)]; }

  uint32_t generation_ = fork_generation();
  std::mutex mutex_;
  std::condition_variable_any changed_;
  int64_t taken_;
  int64_t made_;
  int64_t end_;
  std::vector<Outcome> ready_;  // a ring, so that the thread needs no memory to report a failure
  std::jthread thread_;         // last, so that it has stopped before the rest is destroyed
};

}  // namespace retape::detail
