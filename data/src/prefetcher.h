#pragma once

#include <condition_variable>
#include <cstdint>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

#include "retape/core/callback.h"
#include "retape/core/fork.h"
#include "retape/data/data_loader.h"

namespace retape::detail {

struct LoadedBatch {
  data::Batch fields = {};
  bool used_generator = false;  ///< whether making it took random numbers
  bool is_end = false;          ///< a stream had no more
};

/// Makes batches `first` to `end` on the threads that the options ask for, a few ahead of those
/// taken. The threads' seeds count up from `seed`.
class Prefetcher {
 public:
  Prefetcher(Callback<LoadedBatch(int64_t)> make, int64_t first, int64_t end,
             const data::DataLoaderOptions& options, uint64_t seed);

  /// Waits for the next batch, and throws what making it threw.
  LoadedBatch take();

  /// In a forked child, which has not got the threads, it can be neither used nor destroyed.
  bool is_orphaned() const { return generation_ != fork_generation(); }

 private:
  struct Outcome {
    LoadedBatch batch;
    std::exception_ptr failure;
    bool is_ready = false;
  };

  void work(const std::stop_token& stop, const data::WorkerInfo& worker, int card);
  Outcome& place_of(int64_t number) { return ready_[number % std::ssize(ready_)]; }

  uint32_t generation_ = fork_generation();
  Callback<LoadedBatch(int64_t)> make_;
  Callback<void(int64_t)> init_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  int64_t taken_;
  int64_t begun_;
  int64_t end_;
  std::vector<Outcome> ready_;  // a ring, so that a thread needs no memory to report a failure
  std::vector<std::jthread> threads_;  // last, so that they stop before the rest is destroyed
};

}  // namespace retape::detail
