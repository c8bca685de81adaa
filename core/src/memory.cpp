#include "retape/core/memory.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <mutex>
#include <new>
#include <utility>

#include "platform/platform.h"
#include "process.h"
#include "retape/core/exhaustion.h"
#include "retape/core/fork.h"

// This weak symbol is null unless the process holds the AddressSanitizer runtime of g++ or clang. A
// macro would not do, since usually only the program is built with the sanitizer, and not retape.
extern "C" [[gnu::weak]] RETAPE_API void* __asan_region_is_poisoned(void* start, size_t bytes);

// Two caches of freed blocks. Small ones stay with the thread that freed them, without a lock;
// large ones are shared, and the least recently used is freed when the cache is over its limit.

namespace retape {
namespace {

// A cached or rounded-up block would hide uses after free and overflows from AddressSanitizer.
bool is_caching() { return __asan_region_is_poisoned == nullptr; }

constexpr size_t largest_small_block = size_t{64} << 10;
constexpr size_t thread_cache_limit = size_t{8} << 20;
constexpr size_t default_shared_limit = size_t{512} << 20;
constexpr size_t largest_block = size_t{1} << 60;
constexpr size_t huge_page = size_t{2} << 20;

struct SizeClass {
  size_t index;
  size_t bytes;
};

// Steps of 64 bytes up to 512, then eight steps to each doubling: at most an eighth is wasted.
constexpr SizeClass size_class(size_t bytes) {
  const size_t last = bytes > 0 ? bytes - 1 : 0;
  if (last < 512) [[likely]] {
    return {.index = last / 64, .bytes = (last | 63U) + 1};
  }
  const size_t shift = std::bit_width(last) - 4;
  const size_t step = last >> shift;
  return {.index = (shift - 6) * 8 + step, .bytes = (step + 1) << shift};
}

void* system_allocate(size_t bytes, size_t wanted) {
  const bool huge = bytes >= huge_page;
  void* block = nullptr;
  if (posix_memalign(&block, huge ? huge_page : detail::block_alignment, bytes) != 0)
    return nullptr;
  // Streaming through megabytes on small pages is bound by TLB misses. A tail that is mostly
  // unused stays on small pages: a tensor of 16 MiB and its header would otherwise take 18.
  const size_t mostly_used = (wanted + huge_page / 2) / huge_page * huge_page;
  if (huge) detail::platform::prefer_huge_pages(block, std::min(bytes, mostly_used));
  return block;
}

struct SmallBlock {
  SmallBlock* next;
};

// Trivially destructible, so that tensors may still be freed while the thread is ending.
struct ThreadCache {
  SmallBlock* lists[size_class(largest_small_block).index + 1] = {};
  std::atomic<size_t> held = 0;  // written by its own thread alone
  size_t limit = 0;              // zero before the first free and after the thread's end
  bool ended = false;
  ThreadCache* next = nullptr;

  size_t bytes() const { return held.load(std::memory_order_relaxed); }
  void set_bytes(size_t bytes) { held.store(bytes, std::memory_order_relaxed); }

  void push(void* block, SizeClass size) {
    lists[size.index] = new (block) SmallBlock{lists[size.index]};
    set_bytes(bytes() + size.bytes);
  }

  void drain() {
    for (SmallBlock*& list : lists) {
      while (list) std::free(std::exchange(list, list->next));
    }
    set_bytes(0);
  }
};

constinit thread_local ThreadCache thread_cache;

// The registry of all threads' caches. A pthread key's destructor drains each when its thread ends.
// A thread_local's destructor would not do, since registering one aborts when memory is short.
class ThreadCaches {
 public:
  /// Returns false if this thread cannot have a cache now.
  bool register_this_thread() {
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
    thread_cache.limit = thread_cache_limit;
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
    first_ = thread_cache.limit > 0 ? &thread_cache : nullptr;
  }

 private:
  void unregister_this_thread() {
    thread_cache.drain();
    thread_cache.limit = 0;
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

// A full cache is emptied entirely, so that sizes which are no longer used cannot keep it full. A
// thread's first free also comes here, since its limit is zero until it is registered.
[[gnu::noinline]] void free_into_full_cache(void* block, SizeClass size) {
  if (thread_cache.limit == 0 &&
      (thread_cache.ended || !is_caching() || !thread_caches.register_this_thread())) {
    std::free(block);
    return;
  }
  thread_cache.drain();
  thread_cache.push(block, size);
}

class SharedCache {
 public:
  void* take(SizeClass size) {
    const std::lock_guard lock(mutex_);
    Block* block = lists_[size.index].newest;
    if (block) unlink(block);
    return block;
  }

  void give(void* memory, SizeClass size) {
    const std::lock_guard lock(mutex_);
    if (size.bytes > limit_ || !is_caching()) {
      std::free(memory);
      return;
    }
    List& list = lists_[size.index];
    auto* block = new (memory) Block{.older = list.newest, .size = size, .time = ++clock_};
    (list.newest ? list.newest->newer : list.oldest) = block;
    list.newest = block;
    bytes_ += size.bytes;
    shrink_to(limit_);
  }

  size_t bytes() {
    const std::lock_guard lock(mutex_);
    return bytes_;
  }

  void drain() {
    const std::lock_guard lock(mutex_);
    shrink_to(0);
  }

  size_t set_limit(size_t limit) {
    const std::lock_guard lock(mutex_);
    shrink_to(limit);
    return std::exchange(limit_, limit);
  }

  std::mutex& mutex() { return mutex_; }

 private:
  struct Block {
    Block* older = nullptr;
    Block* newer = nullptr;
    SizeClass size;
    uint64_t time;
  };

  struct List {
    Block* newest = nullptr;
    Block* oldest = nullptr;
  };

  void unlink(Block* block) {
    List& list = lists_[block->size.index];
    (block->newer ? block->newer->older : list.newest) = block->older;
    (block->older ? block->older->newer : list.oldest) = block->newer;
    bytes_ -= block->size.bytes;
  }

  void shrink_to(size_t limit) {
    while (bytes_ > limit) {
      Block* oldest = nullptr;
      for (const List& list : lists_) {
        if (list.oldest && (!oldest || list.oldest->time < oldest->time)) oldest = list.oldest;
      }
      unlink(oldest);
      std::free(oldest);
    }
  }

  std::mutex mutex_;
  List lists_[size_class(largest_block).index + 1];
  size_t bytes_ = 0;
  size_t limit_ = default_shared_limit;
  uint64_t clock_ = 0;
};

constinit SharedCache shared_cache;

[[gnu::noinline]] void* allocate_past_thread_cache(size_t bytes) {
  void* block = nullptr;
  if (bytes <= largest_block) {
    const SizeClass size = size_class(bytes);
    if (bytes > largest_small_block) block = shared_cache.take(size);
    const size_t capacity = is_caching() ? size.bytes : bytes;
    if (!block) block = system_allocate(capacity, bytes);
    if (!block) {
      detail::free_cached_blocks();
      block = system_allocate(capacity, bytes);
    }
  }
  if (!block) detail::fail_to_allocate(bytes);
  return block;
}

}  // namespace

void* detail::allocate(size_t bytes) {
  if (bytes <= largest_small_block) {
    ThreadCache& cache = thread_cache;
    const SizeClass size = size_class(bytes);
    if (SmallBlock* block = cache.lists[size.index]) {
      cache.lists[size.index] = block->next;
      cache.set_bytes(cache.bytes() - size.bytes);
      return block;
    }
  }
  return allocate_past_thread_cache(bytes);
}

void detail::deallocate(void* block, size_t bytes) noexcept {
  const SizeClass size = size_class(bytes);
  if (bytes > largest_small_block) {
    shared_cache.give(block, size);
  } else if (ThreadCache& cache = thread_cache; cache.bytes() + size.bytes <= cache.limit) {
    cache.push(block, size);
  } else {
    free_into_full_cache(block, size);
  }
}

void detail::free_cached_blocks() {
  thread_cache.drain();
  shared_cache.drain();
}

// A forked child must find the shared cache unlocked. Fork handlers see to that, because a
// ProcessLock would double the cost of every use of the cache.
void detail::carry_blocks_across_forks() {
  pthread_atfork([] { shared_cache.mutex().lock(); }, [] { shared_cache.mutex().unlock(); },
                 [] {
                   shared_cache.mutex().unlock();
                   thread_caches.forget_others();
                 });
}

size_t cpu::memory_cached() { return shared_cache.bytes() + thread_caches.bytes(); }

size_t cpu::set_cache_limit(size_t bytes) { return shared_cache.set_limit(bytes); }

}  // namespace retape
