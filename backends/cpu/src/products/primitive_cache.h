#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <unordered_map>
#include <utility>

#include "onednn.h"
#include "retape/core/fork.h"
#include "retape/core/small_vector.h"

namespace retape::cpu_backend::onednn {

/// Every number that shapes a primitive, the thread count among them.
using Key = detail::SmallVector<int64_t, 40>;

/// The base of every PrimitiveCache. It links the caches of one thread, so that they can be deleted
/// together, and counts the entries of all.
class AnyPrimitiveCache {
 public:
  AnyPrimitiveCache(const AnyPrimitiveCache&) = delete;
  AnyPrimitiveCache& operator=(const AnyPrimitiveCache&) = delete;

  static size_t entries_of_all_threads() { return entries_; }

  /// Deletes the calling thread's caches. That also happens when a thread ends.
  static void delete_this_threads();

 protected:
  AnyPrimitiveCache();
  virtual ~AnyPrimitiveCache() = default;

  static constinit inline std::atomic<size_t> entries_ = 0;

 private:
  AnyPrimitiveCache* older_;
};

/// Keeps the primitives that a thread used last. A cache for each thread needs no lock and lets a
/// primitive keep its arguments' handles; oneDNN shares the generated code among the threads.
template <class Entry>
class PrimitiveCache final : AnyPrimitiveCache {
 public:
  /// The entry for `key`, from `make()` if it is new, or null if oneDNN declines the problem. It is
  /// valid until the thread has asked for `capacity` others.
  template <class Make>
  static Entry* find(const Key& key, const Make& make) {
    PrimitiveCache& cache = of_this_thread();
    auto place = cache.slots_.find(key);
    if (place == cache.slots_.end()) [[unlikely]] {
      if (cache.slots_.size() == capacity) cache.evict_least_recently_used();
      place = cache.slots_.emplace(key, Slot{.entry = attempt(make)}).first;
      ++entries_;
    }
    Slot& slot = place->second;
    slot.last_use = ++cache.clock_;
    return slot.entry ? &*slot.entry : nullptr;
  }

 private:
  static constexpr size_t capacity = 256;

  struct Slot {
    std::optional<Entry> entry;
    uint64_t last_use = 0;
  };

  struct Hash {
    size_t operator()(const Key& key) const {
      size_t hash = 0;
      for (const int64_t number : key) hash = hash * 1000003 + static_cast<size_t>(number);
      return hash;
    }
  };

  ~PrimitiveCache() override {
    entries_ -= slots_.size();
    own_ = nullptr;
  }

  static PrimitiveCache& of_this_thread() {
    if (!own_) [[unlikely]] {
      const detail::ForkDelay delay;
      own_ = new PrimitiveCache;
    }
    return *own_;
  }

  template <class Make>
  static std::optional<Entry> attempt(const Make& make) {
    std::optional<Entry> entry;
    set_up([&] {
      try {
        entry = make();
      } catch (const dnnl::error& error) {
        throw_unless_declined(error);
      }
    });
    return entry;
  }

  void evict_least_recently_used() {
    slots_.erase(std::ranges::min_element(slots_, {},
                                          [](const auto& item) { return item.second.last_use; }));
    --entries_;
  }

  static constinit inline thread_local PrimitiveCache* own_ = nullptr;

  std::unordered_map<Key, Slot, Hash> slots_;
  uint64_t clock_ = 0;
};

}  // namespace retape::cpu_backend::onednn
