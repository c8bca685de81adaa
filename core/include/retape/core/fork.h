#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

#include "retape/core/api.h"

// A forked child has only the thread that forked, so a lock that another held would stay locked.

namespace retape::detail {

/// Differs between a process and every child that it forks.
RETAPE_API uint32_t fork_generation();

/// Makes a fork on another thread wait until the end of the scope. Scopes nest, and do not exclude
/// each other. None may wait for a thread that has yet to open one, or run the program's code.
class RETAPE_API ForkDelay {
 public:
  ForkDelay();
  ForkDelay(const ForkDelay&) = delete;
  ForkDelay& operator=(const ForkDelay&) = delete;
  ~ForkDelay();
};

/// Makes a fork wait before the handlers of a library that has just been loaded can run.
RETAPE_API void precede_fork_handlers();

/// Locks state of the whole process, which a child therefore finds unlocked and whole.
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
