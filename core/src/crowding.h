#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

// A team that shares a core with another program spends its time spinning for the member that is
// not running. Half the team does the same pieces sooner, and gives the same bits.

namespace retape::detail {

/// One thread's watch over how long its team waits for cores, by Linux's own account.
class Crowding {
 public:
  /// Before a parallel region: how many of `threads` should take part.
  int team_for(int threads);

  /// By each member, in the region.
  void report() {
    if (is_roll_call_) add_own_wait();
  }

 private:
  using Clock = std::chrono::steady_clock;

  void add_own_wait();
  void judge();

  bool is_roll_call_ = false;
  bool has_baseline_ = false;
  std::atomic<int64_t> longest_wait_ = 0;  ///< in nanoseconds, between the last two roll calls
  Clock::duration span_ = {};              ///< between those
  Clock::time_point last_roll_call_ = {};
  Clock::duration retreat_ = {};  ///< zero while there is room
  Clock::time_point retreat_end_ = {};
};

}  // namespace retape::detail
