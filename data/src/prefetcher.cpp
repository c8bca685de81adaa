#include "prefetcher.h"

#include <algorithm>
#include <system_error>

#include "retape/core/cuda.h"
#include "retape/core/exhaustion.h"
#include "retape/data/batch_plan.h"

namespace retape::detail {
namespace {

constinit thread_local const data::WorkerInfo* own_worker = nullptr;
/// Whether the program may have used the worker's seed, so that the next epoch needs another.
constinit thread_local bool was_worker_asked = false;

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
                       const data::DataLoaderOptions& options, uint64_t seed)
    : make_(std::move(make)),
      init_(options.worker_init_fn),
      taken_(first),
      begun_(first),
      end_(end),
      ready_(std::max(std::min(options.prefetch, end - first), options.prefetch_threads)) {
  try {
    for (int64_t id = 0; id < options.prefetch_threads; ++id) {
      const data::WorkerInfo worker = {id, options.prefetch_threads, seed + id};
      threads_.emplace_back([this, worker, card = cuda::current_device()](
                                const std::stop_token& stop) { work(stop, worker, card); });
    }
  } catch (const std::system_error&) {
    throw_out_of_memory("DataLoader: cannot start a thread to prefetch on");
  }
}

void Prefetcher::work(const std::stop_token& stop, const data::WorkerInfo& worker, int card) {
  own_worker = &worker;
  // A thread that could not start fails each batch that it is given.
  std::exception_ptr start_failure;
  try {
    if (card != cuda::current_device()) cuda::set_device(card);
    Generator generator(worker.seed);
    if (init_) work_on_batch(generator, [&] { init_(worker.id); });
  } catch (...) {
    start_failure = std::current_exception();
  }
  std::unique_lock lock(mutex_);
  for (;;) {
    changed_.wait(lock, stop, [&] { return begun_ - taken_ < std::ssize(ready_); });
    if (stop.stop_requested() || begun_ >= end_) return;
    const int64_t number = begun_++;
    lock.unlock();
    Outcome outcome = {.batch = {}, .failure = start_failure, .is_ready = true};
    try {
      if (!start_failure) outcome.batch = make_(number);
    } catch (...) {
      outcome.failure = std::current_exception();
    }
    outcome.batch.used_generator |= was_worker_asked || init_;
    lock.lock();
    if (outcome.batch.is_end) end_ = number;
    place_of(number) = std::move(outcome);
    changed_.notify_all();
  }
}

LoadedBatch Prefetcher::take() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return place_of(taken_).is_ready; });
  Outcome outcome = std::exchange(place_of(taken_++), {});
  lock.unlock();
  changed_.notify_all();
  if (outcome.failure) std::rethrow_exception(outcome.failure);
  for (const Tensor& tensor : outcome.batch.fields) hand_to_current_stream(tensor);
  return std::move(outcome.batch);
}

}  // namespace retape::detail

std::optional<retape::data::WorkerInfo> retape::data::get_worker_info() {
  if (!detail::own_worker) return {};
  detail::was_worker_asked = true;
  return *detail::own_worker;
}
