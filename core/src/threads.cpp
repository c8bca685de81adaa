#include "retape/core/threads.h"

#include <omp.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <utility>

#include "retape/core/error.h"
#include "retape/core/thread_scopes.h"

namespace retape {
namespace {

constexpr int most_threads = 1024;
constinit std::atomic<int> chosen_count = 0;
constinit thread_local bool stays_alone = false;

}  // namespace

int get_num_threads() {
  if (chosen_count.load(std::memory_order_relaxed) == 0) {
    int unset = 0;
    chosen_count.compare_exchange_strong(unset, omp_get_max_threads());
  }
  return chosen_count.load(std::memory_order_relaxed);
}

void set_num_threads(int count) {
  RETAPE_CHECK(count >= 1 && count <= most_threads, ValueError,
               "set_num_threads: expected 1 to {}, got {}", most_threads, count);
  chosen_count = count;
}

detail::OnOneThread::OnOneThread() : previous_(std::exchange(stays_alone, true)) {}

detail::OnOneThread::~OnOneThread() { stays_alone = previous_; }

int detail::available_threads() {
  return stays_alone || omp_in_parallel() != 0 ? 1 : get_num_threads();
}

void detail::run_in_parallel(int64_t count, int64_t grain,
                             FunctionRef<void(int64_t, int64_t)> body) {
  const int threads = available_threads();
  const int64_t most_pieces = count / std::max<int64_t>(grain, 1);
  if (threads == 1 || most_pieces <= 1) {
    body(0, count);
    return;
  }
  std::exception_ptr failure;
  // The team is always whole, because libgomp ends and restarts threads when its size changes.
#pragma omp parallel num_threads(threads)
  {
    const int64_t pieces = std::min<int64_t>(omp_get_num_threads(), most_pieces);
    const int64_t piece = omp_get_thread_num();
    const auto start = [&](int64_t i) {
      return i * (count / pieces) + std::min(i, count % pieces);
    };
    try {
      if (piece < pieces) body(start(piece), start(piece + 1));
    } catch (...) {
#pragma omp critical(retape_failure)
      failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace retape
