#include "retape/core/threads.h"

#include <omp.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <new>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "contention.h"
#include "platform/platform.h"
#include "process.h"
#include "retape/core/error.h"
#include "retape/core/exhaustion.h"
#include "retape/core/fork.h"
#include "retape/core/openmp_team.h"
#include "retape/core/thread_scopes.h"

namespace retape {
namespace {

constexpr int max_threads = 1024;
constinit std::atomic<int> chosen_count = 0;
constinit thread_local bool is_serial = false;
constinit thread_local int team_size = 1;  // at this thread's last parallel kernel
constinit thread_local detail::ContentionMonitor contention;

#ifdef KMP_VERSION_MAJOR
constexpr bool is_llvm_openmp = true;
#else
constexpr bool is_llvm_openmp = false;
#endif

// A forked child has none of its parent's OpenMP threads, but libgomp would still wait for them.
constinit thread_local bool team_lost_in_fork = false;

int default_count() {
  const detail::ForkDelay delay;  // this may be the call in which OpenMP sets itself up
  int count = omp_get_max_threads();
  const char* asked = std::getenv("OMP_NUM_THREADS");
  if (!asked || *asked == '\0')
    count = std::min({count, omp_get_num_procs(), detail::platform::cpu_quota()});
  return std::min(count, max_threads);
}

bool can_open_region() {
  return !team_lost_in_fork && omp_in_parallel() == 0 && omp_get_max_active_levels() > 0;
}

bool may_have_team() { return !is_serial && can_open_region(); }

// LLVM's threads allocate as they start, and the arenas that malloc maps for them would take the
// room for the next one's stack. So these threads allocate too, in turn, and LLVM's later reuse
// their arenas.
void start_and_join_threads(int count) {
  std::mutex all_started;
  std::atomic<size_t> started = 0;
  std::vector<std::jthread> threads;
  const std::lock_guard hold(all_started);
  try {
    while (std::ssize(threads) < count) {
      threads.emplace_back([&] {
        if (is_llvm_openmp) ::operator delete(::operator new(1, std::nothrow));
        ++started;
        const std::lock_guard wait(all_started);
      });
      while (started < threads.size()) std::this_thread::yield();
    }
  } catch (const std::system_error&) {
    detail::throw_out_of_memory(
        "cannot start a kernel's threads; set_num_threads can ask for fewer");
  }
}

size_t default_stack_bytes() {
  pthread_attr_t attributes;
  size_t bytes = 0;
  pthread_attr_init(&attributes);
  pthread_attr_getstacksize(&attributes, &bytes);
  pthread_attr_destroy(&attributes);
  return bytes;
}

// OpenMP ends the program if it cannot start a thread. Starting that many plain threads first turns
// the failure into an exception. As they end, malloc gives each an arena, perhaps where the stacks
// were, so the room for OpenMP's stacks is checked afterwards. A thread that got no arena keeps
// mapping one and giving it back, which needs room too.
void require_threads(int count) {
  constexpr size_t arena_bytes = size_t{64} << 20;
  start_and_join_threads(count);
  detail::require_room(count * default_stack_bytes() + arena_bytes, "a kernel's threads");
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
  RETAPE_CHECK(count >= 1 && count <= max_threads, ValueError,
               "set_num_threads: expected 1 to {}, got {}", max_threads, count);
  chosen_count = count;
}

detail::OnOneThread::OnOneThread() : previous_(std::exchange(is_serial, true)) {}

detail::OnOneThread::~OnOneThread() { is_serial = previous_; }

int detail::available_threads() {
  const int threads = may_have_team() ? std::min(get_num_threads(), omp_get_thread_limit()) : 1;
  if (threads > team_size) require_threads(threads - team_size);
  if (threads > 1) team_size = threads;
  return threads;
}

void detail::run_on_whole_team(FunctionRef<void()> work) {
  if (team_size == 1 || !may_have_team()) {
    work();
    return;
  }
#pragma omp parallel num_threads(team_size)
  work();
}

// When the thread count is lowered outside a parallel region, LLVM's OpenMP frees the team. It
// needs memory to rebuild it, and crashes if there is none. So the work runs inside a region.
void detail::run_preserving_team(FunctionRef<void()> work) {
  if (!is_llvm_openmp || team_size == 1 || get_num_threads() == 1 || !can_open_region()) {
    work();
    return;
  }
#pragma omp parallel num_threads(team_size)
  if (omp_get_thread_num() == 0) work();
}

void detail::forget_team() {
  chosen_count = 1;
  if (!platform::is_single_threaded()) team_lost_in_fork = true;
}

void detail::run_in_parallel(int64_t count, int64_t grain,
                             FunctionRef<void(int64_t, int64_t)> body) {
  const int threads = available_threads();
  const int64_t max_pieces = count / std::max<int64_t>(grain, 1);
  if (threads == 1 || max_pieces <= 1) {
    body(0, count);
    return;
  }
  const int64_t pieces = std::min<int64_t>(threads, max_pieces);
  const auto start = [&](int64_t i) { return i * (count / pieces) + std::min(i, count % pieces); };
  // The reference lets the team's other threads reach this thread's monitor rather than their own.
  ContentionMonitor& monitor = contention;
  const int team = monitor.team_size(threads);
  if (team == 1) {
    // Nested calls must stay serial, as they would inside a parallel region.
    const OnOneThread serial;
    for (int64_t piece = 0; piece < pieces; ++piece) body(start(piece), start(piece + 1));
    return;
  }
  std::exception_ptr failure;
  // This is a flag because LLVM's `omp critical` allocates, and the failure may be lack of memory.
  std::atomic_flag has_failed;
  // The team keeps its size even if there are fewer pieces, because libgomp ends and restarts
  // threads whenever the size changes.
#pragma omp parallel num_threads(team)
  {
    monitor.record_wait();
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
