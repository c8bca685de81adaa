#include "primitive_cache.h"

#include <pthread.h>

#include "retape/core/exhaustion.h"

namespace retape::cpu_backend::onednn {
namespace {

constinit thread_local AnyPrimitiveCache* newest_of_thread = nullptr;

}  // namespace

// A pthread key's destructor deletes the caches when their thread ends. A thread_local's destructor
// would not do: registering one aborts when memory is short, and it takes the loader's lock, which
// the thread that waits for this one may hold.
AnyPrimitiveCache::AnyPrimitiveCache() {
  static const pthread_key_t at_thread_end = [] {
    pthread_key_t key = {};
    if (pthread_key_create(&key, [](void*) { delete_this_threads(); }) != 0) {
      detail::throw_out_of_memory("cannot allocate a thread-specific key");
    }
    return key;
  }();
  if (pthread_setspecific(at_thread_end, this) != 0) detail::fail_to_allocate(sizeof(void*));
  older_ = std::exchange(newest_of_thread, this);
}

void AnyPrimitiveCache::delete_this_threads() {
  while (newest_of_thread) delete std::exchange(newest_of_thread, newest_of_thread->older_);
}

}  // namespace retape::cpu_backend::onednn
