#include "retape/core/fork.h"

#include <pthread.h>

#include <memory>

#include "platform/platform.h"
#include "process.h"

namespace retape::detail {
namespace {

// A fork takes this lock for writing, and each ForkDelay takes it for reading. It prefers writers,
// or overlapping readers could keep a fork waiting for ever.
constinit pthread_rwlock_t fork_lock = platform::lock_preferring_writers;
constinit thread_local int depth = 0;
constinit uint32_t generation = 0;

void before_fork() {
  if (depth++ == 0) pthread_rwlock_wrlock(&fork_lock);
}

void release_fork_lock() {
  if (--depth == 0) pthread_rwlock_unlock(&fork_lock);
}

void in_child() {
  ++generation;
  forget_team();
  // Reinitialise the lock, because unlocking would hand it to waiting threads that do not exist in
  // the child.
  if (--depth == 0) fork_lock = platform::lock_preferring_writers;
}

// The handlers are registered at load, not on first use. A parent that never called retape may
// still have started OpenMP threads, and the child's first kernel would hang waiting for them.
[[gnu::constructor]] void watch_forks() {
  carry_blocks_across_forks();
  precede_fork_handlers();
}

}  // namespace

uint32_t fork_generation() { return generation; }

ForkDelay::ForkDelay() {
  if (depth++ == 0) pthread_rwlock_rdlock(&fork_lock);
}

ForkDelay::~ForkDelay() { release_fork_lock(); }

// pthread_atfork runs the most recently registered `prepare` handler first.
void precede_fork_handlers() { pthread_atfork(before_fork, release_fork_lock, in_child); }

void ObjectMutex::renew() {
  static constinit std::mutex renewing;
  const ProcessLock lock(renewing);
  if (generation_ == generation) return;
  std::construct_at(&mutex_);
  generation_ = generation;
}

}  // namespace retape::detail
