#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

// When one thread of an OpenMP team shares its core with another program, the other threads spend
// their time spinning at the barrier. Half the team then finishes sooner. The work is cut into the
// same pieces either way, so the results keep their bits.

namespace retape::detail {

/// Samples how long one team's threads wait in the scheduler's run queue, and halves the team, with
/// exponential backoff, while they wait too long. It belongs to the thread that starts the team.
class ContentionMonitor {
 public:
  /// How many of `threads` should run the parallel region that is about to start.
  int team_size(int threads);

  /// Each thread of the team calls this inside that region.
  void record_wait() {
    if (is_sampling_) sample_this_thread();
  }

 private:
  using Clock = std::chrono::steady_clock;

  void sample_this_thread();
  void update_backoff();

  /// Whether the threads take a sample in the current region.
  bool is_sampling_ = false;
  /// Linux gives running totals, so the first sample only sets the point to measure from.
  bool has_baseline_ = false;
  /// The longest that any thread waited between the last two samples, in nanoseconds.
  std::atomic<int64_t> longest_wait_ = 0;
  /// The time between those two samples.
  Clock::duration interval_ = {};
  Clock::time_point last_sample_ = {};
  /// For how long the team was last halved. It is zero while there is no contention.
  Clock::duration backoff_ = {};
  Clock::time_point backoff_end_ = {};
};

}  // namespace retape::detail
