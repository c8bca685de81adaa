#include "crowding.h"

#include <algorithm>
#include <utility>

#include "platform/platform.h"

namespace retape::detail {
namespace {

using namespace std::chrono_literals;

/// Several of the scheduler's slices.
constexpr auto between_roll_calls = 20ms;

/// A short disturbance should cost little, and a lasting one should seldom be probed.
constexpr auto shortest_retreat = 40ms;
constexpr auto longest_retreat = 640ms;

}  // namespace

int Crowding::team_for(int threads) {
  if (std::exchange(is_roll_call_, false)) judge();
  const Clock::time_point now = Clock::now();
  if (now < retreat_end_) return (threads + 1) / 2;
  if (!has_baseline_ || now - last_roll_call_ >= between_roll_calls) {
    is_roll_call_ = true;
    span_ = now - std::exchange(last_roll_call_, now);
  }
  return threads;
}

void Crowding::add_own_wait() {
  constinit static thread_local int64_t reported = 0;
  const int64_t total = platform::nanoseconds_waited();
  const int64_t wait = total - std::exchange(reported, total);
  int64_t longest = longest_wait_.load();
  while (wait > longest && !longest_wait_.compare_exchange_weak(longest, wait)) {
  }
}

void Crowding::judge() {
  const std::chrono::nanoseconds wait(longest_wait_.exchange(0));
  if (!std::exchange(has_baseline_, true)) return;
  // A member that shares its core waits half the time, give or take a slice.
  if (wait < span_ / 3) {
    retreat_ = {};
    return;
  }
  retreat_ = std::clamp<Clock::duration>(2 * retreat_, shortest_retreat, longest_retreat);
  retreat_end_ = Clock::now() + retreat_;
  has_baseline_ = false;
}

}  // namespace retape::detail
