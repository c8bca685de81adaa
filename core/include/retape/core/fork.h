#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

#include "retape/core/api.h"

// A forked child has only the thread that forked, so a lock that another held would stay locked.

namespace retape::detail {

/// Differs between a process and every child that it forks.
RETAPE_API uint32_t fork_generation();

/// Makes a fork on another thread wait until the end of the scope. Scopes may nest, and several
/// threads may hold one at once. Code inside one must not run the program's callbacks, or wait for
/// a thread that has yet to open a scope, since a pending fork would block that thread.
class RETAPE_API ForkDelay {
 public:
  ForkDelay();
  ForkDelay(const ForkDelay&) = delete;
  ForkDelay& operator=(const ForkDelay&) = delete;
  ~ForkDelay();
};

/// Registers retape's fork handlers again. Call it after loading a library that has its own, so
/// that a fork waits for every ForkDelay before that library's handlers run.
RETAPE_API void precede_fork_handlers();

/// A lock for process-wide state. It also delays a fork, so a child finds that state unlocked and
/// consistent.
template <class Mutex>
class ProcessLock {
 public:
  explicit ProcessLock(Mutex& mutex) : lock_(mutex) {}

 private:
  ForkDelay delay_;
  std::lock_guard<Mutex> lock_;
};

/// The mutex of one object. It does not delay a fork, and is unlocked in the child.
class ObjectMutex {
 public:
  void lock() {
    if (generation_.load(std::memory_order_acquire) != fork_generation()) [[unlikely]] {
      renew();
    }
    mutex_.lock();
  }
  void unlock() { mutex_.unlock(); }

 private:
  RETAPE_API void renew();

  std::mutex mutex_;
  std::atomic<uint32_t> generation_ = fork_generation();
};

}  // namespace retape::detail
