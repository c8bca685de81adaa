#include "retape/core/threads.h"

#include <omp.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "crowding.h"
#include "platform/platform.h"
#include "process.h"
#include "retape/core/error.h"
#include "retape/core/exhaustion.h"
#include "retape/core/keeping_team.h"
#include "retape/core/thread_scopes.h"

namespace retape {
namespace {

constexpr int most_threads = 1024;
constinit std::atomic<int> chosen_count = 0;
constinit thread_local bool stays_alone = false;
constinit thread_local int team_size = 1;  // at this thread's last parallel kernel
constinit thread_local detail::Crowding crowding;

#ifdef KMP_VERSION_MAJOR
constexpr bool is_llvm_openmp = true;
#else
constexpr bool is_llvm_openmp = false;
#endif

// libgomp would wait for the threads that this one had in the parent.
constinit thread_local bool lost_its_team = false;

int default_count() {
  int count = omp_get_max_threads();
  const char* asked = std::getenv("OMP_NUM_THREADS");
  if (!asked || *asked == '\0')
    count = std::min({count, omp_get_num_procs(), detail::platform::cpu_quota()});
  return std::min(count, most_threads);
}

bool can_open_region() {
  return !lost_its_team && omp_in_parallel() == 0 && omp_get_max_active_levels() > 0;
}

bool may_have_team() { return !stays_alone && can_open_region(); }

// OpenMP ends the program if it cannot start a thread, so that is tried out first.
void require_threads(int count) {
  std::mutex all_started;
  std::vector<std::jthread> threads;
  const std::lock_guard hold(all_started);
  try {
    while (std::ssize(threads) < count) {
      threads.emplace_back([&] { const std::lock_guard wait(all_started); });
    }
  } catch (const std::system_error&) {
    detail::throw_out_of_memory(
        "cannot start a kernel's threads; set_num_threads can ask for fewer");
  }
}

}  // namespace

int get_num_threads() {
  if (chosen_count.load(std::memory_order_relaxed) == 0) {
    int unset = 0;
    chosen_count.compare_exchange_strong(unset, default_count());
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
  const int threads = may_have_team() ? std::min(get_num_threads(), omp_get_thread_limit()) : 1;
  if (threads > team_size) require_threads(threads - team_size);
  if (threads > 1) team_size = threads;
  return threads;
}

void detail::on_own_team(FunctionRef<void()> work) {
  if (team_size == 1 || !may_have_team()) {
    work();
    return;
  }
#pragma omp parallel num_threads(team_size)
  work();
}

// Outside a region, LLVM's OpenMP answers a lower count by taking the team apart. It needs memory
// to rebuild it, and crashes if there is none.
void detail::keeping_team(FunctionRef<void()> work) {
  if (!is_llvm_openmp || team_size == 1 || get_num_threads() == 1 || !can_open_region()) {
    work();
    return;
  }
#pragma omp parallel num_threads(team_size)
  if (omp_get_thread_num() == 0) work();
}

void detail::forget_team() {
  chosen_count = 1;
  if (!platform::is_single_threaded()) lost_its_team = true;
}

void detail::run_in_parallel(int64_t count, int64_t grain,
                             FunctionRef<void(int64_t, int64_t)> body) {
  const int threads = available_threads();
  const int64_t most_pieces = count / std::max<int64_t>(grain, 1);
  if (threads == 1 || most_pieces <= 1) {
    body(0, count);
    return;
  }
  const int64_t pieces = std::min<int64_t>(threads, most_pieces);
  const auto start = [&](int64_t i) { return i * (count / pieces) + std::min(i, count % pieces); };
  Crowding& watch = crowding;
  const int team = watch.team_for(threads);
  if (team == 1) {
    const OnOneThread as_in_a_team;
    for (int64_t piece = 0; piece < pieces; ++piece) body(start(piece), start(piece + 1));
    return;
  }
  std::exception_ptr failure;
  std::atomic_flag has_failed;  // LLVM's `omp critical` would allocate, just when memory is out
  // Members without a piece come too: libgomp ends and restarts threads when the size changes.
#pragma omp parallel num_threads(team)
  {
    watch.report();
    try {
      for (int64_t piece = omp_get_thread_num(); piece < pieces; piece += omp_get_num_threads()) {
        body(start(piece), start(piece + 1));
      }
    } catch (...) {
      if (!has_failed.test_and_set()) failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace retape
