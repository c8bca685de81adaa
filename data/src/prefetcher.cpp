#include "prefetcher.h"

#include <algorithm>
#include <system_error>

#include "retape/core/cuda.h"
#include "retape/core/exhaustion.h"

namespace retape::detail {
namespace {

/// The thread queues its work on the default stream, which the taker's own must wait for.
void hand_to_current_stream(const Tensor& tensor) {
  if (!tensor.defined() || !tensor.is_cuda()) return;
  const cuda::Stream current = cuda::current_stream(tensor.device().index());
  const cuda::Stream makers = cuda::default_stream(tensor.device().index());
  if (current == makers) return;
  current.wait_stream(makers);
  tensor.record_stream(current);
}

}  // namespace

Prefetcher::Prefetcher(Callback<LoadedBatch(int64_t)> make, int64_t first, int64_t end,
                       int64_t depth)
    : taken_(first),
      made_(first),
      end_(end),
      ready_(std::max<int64_t>(std::min(depth, end - first), 1)) {
  try {
    thread_ = std::jthread([this, make = std::move(make), card = cuda::current_device()](
                               const std::stop_token& stop) { work(stop, make, card); });
  } catch (const std::system_error&) {
    throw_out_of_memory("DataLoader: cannot start a thread to prefetch on");
  }
}

void Prefetcher::work(const std::stop_token& stop, const Callback<LoadedBatch(int64_t)>& make,
                      int card) {
  std::unique_lock lock(mutex_);
  while (made_ < end_) {
    changed_.wait(lock, stop, [&] { return made_ - taken_ < std::ssize(ready_); });
    if (stop.stop_requested()) return;
    lock.unlock();
    Outcome outcome;
    try {
      if (card != cuda::current_device()) cuda::set_device(card);
      outcome.batch = make(made_);
    } catch (...) {
      outcome.failure = std::current_exception();
    }
    lock.lock();
    place_of(made_++) = std::move(outcome);
    changed_.notify_all();
  }
}

LoadedBatch Prefetcher::take() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return taken_ < made_; });
  Outcome outcome = std::exchange(place_of(taken_++), {});
  lock.unlock();
  changed_.notify_all();
  if (outcome.failure) std::rethrow_exception(outcome.failure);
  for (const Tensor& tensor : outcome.batch.fields) hand_to_current_stream(tensor);
  return std::move(outcome.batch);
}

}  // namespace retape::detail
