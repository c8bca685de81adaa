#include "data/prefetcher.h"

#include "retape/core/cuda.h"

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

Prefetcher::Prefetcher(Callback<data::Batch(int64_t)> make, int64_t first, int64_t end,
                       int64_t depth)
    : thread_([=, this, card = cuda::current_device()](const std::stop_token& stop) {
        for (int64_t number = first; number < end; ++number) {
          std::unique_lock lock(mutex_);
          changed_.wait(lock, stop, [&] { return std::ssize(ready_) < depth; });
          if (stop.stop_requested()) return;
          lock.unlock();
          Outcome outcome;
          try {
            if (card != cuda::current_device()) cuda::set_device(card);
            outcome.batch = make(number);
          } catch (...) {
            outcome.failure = std::current_exception();
          }
          lock.lock();
          ready_.push_back(std::move(outcome));
          changed_.notify_all();
        }
      }) {}

data::Batch Prefetcher::take() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return !ready_.empty(); });
  Outcome outcome = std::move(ready_.front());
  ready_.pop_front();
  lock.unlock();
  changed_.notify_all();
  if (outcome.failure) std::rethrow_exception(outcome.failure);
  for (const Tensor& tensor : outcome.batch) hand_to_current_stream(tensor);
  return std::move(outcome.batch);
}

}  // namespace retape::detail
