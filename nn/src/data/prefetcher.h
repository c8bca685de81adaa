#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <exception>
#include <mutex>
#include <thread>

#include "retape/core/callback.h"
#include "retape/data/dataset.h"

namespace retape::detail {

/// Makes batches `first` to `end` in order on a thread, at most `depth` ahead of those taken.
class Prefetcher {
 public:
  Prefetcher(Callback<data::Batch(int64_t)> make, int64_t first, int64_t end, int64_t depth);

  /// Waits for the next batch, and throws what making it threw.
  data::Batch take();

 private:
  struct Outcome {
    data::Batch batch;
    std::exception_ptr failure;
  };

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<Outcome> ready_;
  std::jthread thread_;  // last, so that it has stopped before the rest is destroyed
};

}  // namespace retape::detail
