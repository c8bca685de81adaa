#include "contention.h"

#include <algorithm>
#include <utility>

#include "platform/platform.h"

namespace retape::detail {
namespace {

using namespace std::chrono_literals;

/// Long enough to span several of the scheduler's time slices.
constexpr auto sample_period = 20ms;

/// The backoff starts short, so that brief contention costs little. It doubles while contention
/// lasts, because every retry with the whole team is slow.
constexpr auto shortest_backoff = 40ms;
constexpr auto longest_backoff = 640ms;

}  // namespace

int ContentionMonitor::team_size(int threads) {
  if (std::exchange(is_sampling_, false)) update_backoff();
  const Clock::time_point now = Clock::now();
  if (now < backoff_end_) return (threads + 1) / 2;
  if (!has_baseline_ || now - last_sample_ >= sample_period) {
    is_sampling_ = true;
    interval_ = now - std::exchange(last_sample_, now);
  }
  return threads;
}

void ContentionMonitor::sample_this_thread() {
  constinit static thread_local int64_t reported = 0;
  const int64_t total = platform::nanoseconds_waited();
  const int64_t wait = total - std::exchange(reported, total);
  int64_t longest = longest_wait_.load();
  while (wait > longest && !longest_wait_.compare_exchange_weak(longest, wait)) {
  }
}

void ContentionMonitor::update_backoff() {
  const std::chrono::nanoseconds wait(longest_wait_.exchange(0));
  if (!std::exchange(has_baseline_, true)) return;
  // A thread that shares its core waits about half the time. A third allows for the time slice
  // that the interval cuts off.
  if (wait < interval_ / 3) {
    backoff_ = {};
    return;
  }
  backoff_ = std::clamp<Clock::duration>(2 * backoff_, shortest_backoff, longest_backoff);
  backoff_end_ = Clock::now() + backoff_;
  has_baseline_ = false;
}

}  // namespace retape::detail
