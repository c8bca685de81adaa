#include "retape/core/memory.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <mutex>
#include <new>
#include <span>
#include <string_view>
#include <utility>

#include "platform/platform.h"
#include "process.h"
#include "retape/core/exhaustion.h"
#include "retape/core/fork.h"
#include "shared_cache.h"
#include "size_class.h"
#include "slabs.h"

// This weak symbol is null unless the process holds the AddressSanitizer runtime of g++ or clang. A
// macro would not do, since usually only the program is built with the sanitizer, and not retape.
extern "C" [[gnu::weak]] RETAPE_API void* __asan_region_is_poisoned(void* start, size_t bytes);

// Small freed blocks stay with the thread that freed them, without a lock. When it has too many,
// the tiny ones go back to their slabs and the others to malloc. Large blocks and unused slabs go
// to the shared cache.

namespace retape {
namespace {

using detail::FreeBlock;
using detail::size_class;
using detail::SizeClass;
using detail::Slabs;

// A cached or rounded-up block would hide uses after free and overflows from a memory checker.
[[gnu::noinline]] bool may_cache() {
  const char* refusal = std::getenv("RETAPE_NO_MEMORY_CACHING");
  return __asan_region_is_poisoned == nullptr && !(refusal && std::string_view(refusal) == "1");
}

constexpr size_t largest_small_block = size_t{64} << 10;
constexpr size_t tiny_classes = size_class(Slabs::largest_block).index + 1;
constexpr size_t huge_page = size_t{2} << 20;

// The shared cache holds no other blocks of this class, since they are small.
constexpr SizeClass slab_class = size_class(Slabs::bytes);

constinit detail::SharedCache shared_cache;
constinit std::mutex slabs_mutex;
constinit Slabs slabs[tiny_classes];

void* try_allocate(size_t bytes, size_t wanted, size_t alignment) {
  const bool huge = bytes >= huge_page;
  void* block = nullptr;
  if (posix_memalign(&block, huge ? huge_page : alignment, bytes) != 0) return nullptr;
  // Streaming through megabytes on small pages is bound by TLB misses. A tail that is mostly
  // unused stays on small pages: a tensor of 16 MiB and its header would otherwise take 18.
  const size_t mostly_used = (wanted + huge_page / 2) / huge_page * huge_page;
  if (huge) detail::platform::prefer_huge_pages(block, std::min(bytes, mostly_used));
  return block;
}

void* system_allocate(size_t bytes, size_t wanted, size_t alignment = detail::block_alignment) {
  if (void* block = try_allocate(bytes, wanted, alignment)) return block;
  detail::free_cached_blocks();
  if (void* block = try_allocate(bytes, wanted, alignment)) return block;
  detail::fail_to_allocate(wanted);
}

/// How many bytes of one kind of block a thread keeps.
struct Quota {
  std::atomic<size_t> held = 0;  // written by its own thread alone
  size_t limit = 0;              // zero until the thread is registered, and after its end

  size_t bytes() const { return held.load(std::memory_order_relaxed); }
  void set_bytes(size_t bytes) { held.store(bytes, std::memory_order_relaxed); }
};

// Trivially destructible, so that tensors may still be freed while the thread is ending.
struct ThreadCache {
  Quota tiny;
  Quota small;
  FreeBlock* lists[size_class(largest_small_block).index + 1] = {};
  bool ended = false;
  ThreadCache* next = nullptr;

  Quota& quota_of(SizeClass size) { return size.index < tiny_classes ? tiny : small; }
  size_t bytes() const { return tiny.bytes() + small.bytes(); }
  bool is_open() const { return small.limit > 0; }

  // Reuse shuffles the lists, which costs nothing while the tiny blocks fit the L2 cache.
  void set_open(bool open) {
    tiny.limit = open ? size_t{256} << 10 : 0;
    small.limit = open ? size_t{8} << 20 : 0;
  }

  void push(void* block, SizeClass size) {
    lists[size.index] = new (block) FreeBlock{lists[size.index]};
    quota_of(size).set_bytes(quota_of(size).bytes() + size.bytes);
  }

  void* pop(SizeClass size) {
    quota_of(size).set_bytes(quota_of(size).bytes() - size.bytes);
    return std::exchange(lists[size.index], lists[size.index]->next);
  }

  /// Gives the tiny blocks back to their slabs, and returns the slabs that are then unused.
  FreeBlock* return_tiny() {
    FreeBlock* unused = nullptr;
    const std::lock_guard lock(slabs_mutex);
    for (size_t i = 0; i < tiny_classes; ++i) slabs[i].give(std::exchange(lists[i], {}), unused);
    tiny.set_bytes(0);
    return unused;
  }

  void drain_tiny() {
    FreeBlock* unused = return_tiny();
    while (unused) shared_cache.give(std::exchange(unused, unused->next), slab_class);
  }

  void drain_small() {
    for (FreeBlock*& list : std::span(lists).subspan(tiny_classes)) {
      while (list) std::free(std::exchange(list, list->next));
    }
    small.set_bytes(0);
  }

  /// Leaves nothing of this thread's in any cache.
  void drain() {
    for (FreeBlock* unused = return_tiny(); unused;) std::free(std::exchange(unused, unused->next));
    drain_small();
  }
};

constinit thread_local ThreadCache thread_cache;

// Looking up a thread-local is a call into the loader. As for errno, `const` lets the compiler
// share one lookup between the two blocks of a tensor.
[[gnu::const, gnu::noinline]] ThreadCache& look_up_cache() { return thread_cache; }

// The registry of all threads' caches. A pthread key's destructor drains each when its thread ends.
// A thread_local's destructor would not do, since registering one aborts when memory is short.
class ThreadCaches {
 public:
  /// Returns false if this thread cannot have a cache now.
  bool register_this_thread() {
    if (thread_cache.is_open()) return true;
    if (thread_cache.ended) return false;
    // Threads run this library's code when they end, which may be after a dlclose.
    if (!is_pinned_ && !detail::platform::stay_loaded()) return false;
    is_pinned_ = true;
    const detail::ProcessLock lock(mutex_);
    const auto at_end = [](void* caches) {
      static_cast<ThreadCaches*>(caches)->unregister_this_thread();
    };
    has_key_ = has_key_ || pthread_key_create(&key_, at_end) == 0;
    if (!has_key_ || pthread_setspecific(key_, this) != 0) return false;
    thread_cache.next = std::exchange(first_, &thread_cache);
    thread_cache.set_open(true);
    return true;
  }

  size_t bytes() {
    const detail::ProcessLock lock(mutex_);
    size_t sum = 0;
    for (const ThreadCache* cache = first_; cache; cache = cache->next) sum += cache->bytes();
    return sum;
  }

  void forget_others() {
    thread_cache.next = nullptr;
    first_ = thread_cache.is_open() ? &thread_cache : nullptr;
  }

 private:
  void unregister_this_thread() {
    thread_cache.drain();
    thread_cache.set_open(false);
    thread_cache.ended = true;
    const detail::ProcessLock lock(mutex_);
    ThreadCache** link = &first_;
    while (*link != &thread_cache) link = &(*link)->next;
    *link = thread_cache.next;
  }

  std::atomic<bool> is_pinned_ = false;
  std::mutex mutex_;
  pthread_key_t key_ = {};
  bool has_key_ = false;
  ThreadCache* first_ = nullptr;
};

constinit ThreadCaches thread_caches;

Slabs::Batch take_from_slabs(SizeClass size) {
  {
    const std::lock_guard lock(slabs_mutex);
    if (const Slabs::Batch batch = slabs[size.index].take(); batch.first) return batch;
  }
  void* memory = shared_cache.take(slab_class);
  if (!memory) memory = system_allocate(Slabs::bytes, Slabs::bytes, Slabs::alignment);
  return Slabs::cut(memory, size.bytes);
}

void* refill_and_pop(SizeClass size) {
  const bool keeps_rest = thread_caches.register_this_thread();
  const Slabs::Batch batch = take_from_slabs(size);
  thread_cache.lists[size.index] = batch.first;
  thread_cache.tiny.set_bytes(thread_cache.tiny.bytes() + batch.count * size.bytes);
  void* block = thread_cache.pop(size);
  if (!keeps_rest) thread_cache.drain_tiny();
  return block;
}

[[gnu::noinline]] void* allocate_past_thread_cache(size_t bytes) {
  if (bytes > detail::largest_block) detail::fail_to_allocate(bytes);
  if (!detail::is_caching_blocks()) return system_allocate(bytes, bytes);
  const SizeClass size = size_class(bytes);
  if (size.index < tiny_classes) return refill_and_pop(size);
  void* block = bytes > largest_small_block ? shared_cache.take(size) : nullptr;
  return block ? block : system_allocate(size.bytes, bytes);
}

// A full cache is emptied entirely, so that sizes which are no longer used cannot keep it full. A
// thread also comes here until it is registered, since its limits are zero.
[[gnu::noinline]] void free_past_thread_cache(void* block, size_t bytes) {
  const SizeClass size = size_class(bytes);
  if (!detail::is_caching_blocks()) {
    std::free(block);
  } else if (bytes > largest_small_block) {
    shared_cache.give(block, size);
  } else {
    if (thread_cache.is_open()) {
      size.index < tiny_classes ? thread_cache.drain_tiny() : thread_cache.drain_small();
    }
    thread_cache.push(block, size);
    if (!thread_caches.register_this_thread()) thread_cache.drain();
  }
}

}  // namespace

// The first answer is kept, because a block must be freed in the way that it was allocated.
bool detail::is_caching_blocks() {
  static constinit std::atomic<int> answer = -1;
  if (answer.load(std::memory_order_relaxed) < 0) answer = may_cache() ? 1 : 0;
  return answer.load(std::memory_order_relaxed) == 1;
}

void* detail::allocate(size_t bytes) {
  if (bytes <= largest_small_block) {
    ThreadCache& cache = look_up_cache();
    if (const SizeClass size = size_class(bytes); cache.lists[size.index]) [[likely]] {
      return cache.pop(size);
    }
  }
  return allocate_past_thread_cache(bytes);
}

void detail::deallocate(void* block, size_t bytes) noexcept {
  if (bytes <= largest_small_block) {
    ThreadCache& cache = look_up_cache();
    const SizeClass size = size_class(bytes);
    if (const Quota& quota = cache.quota_of(size); quota.bytes() + size.bytes <= quota.limit) {
      return cache.push(block, size);
    }
  }
  free_past_thread_cache(block, bytes);
}

void detail::free_cached_blocks() {
  thread_cache.drain();
  shared_cache.drain();
}

// A forked child must find the slabs and the shared cache unlocked. Fork handlers see to that,
// because a ProcessLock would double the cost of every use of them.
void detail::carry_blocks_across_forks() {
  static constexpr auto unlock = [] {
    shared_cache.mutex().unlock();
    slabs_mutex.unlock();
  };
  pthread_atfork([] { std::lock(slabs_mutex, shared_cache.mutex()); }, unlock,
                 [] {
                   unlock();
                   thread_caches.forget_others();
                 });
}

size_t cpu::memory_cached() { return shared_cache.bytes() + thread_caches.bytes(); }

void detail::release_cached(size_t bytes) {
  if (shared_cache.release(bytes)) platform::trim_heaps();
}

size_t cpu::set_cache_limit(size_t bytes) { return shared_cache.set_limit(bytes); }

}  // namespace retape
