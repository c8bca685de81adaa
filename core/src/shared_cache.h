#pragma once

#include <cstdint>
#include <cstdlib>
#include <mutex>
#include <new>
#include <utility>

#include "size_class.h"

namespace retape::detail {

/// Freed blocks that any thread may take. Over its limit, it frees the least recently used.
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
    if (size.bytes > limit_) {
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

  /// Returns false if there was nothing to free.
  bool release(size_t bytes) {
    const std::lock_guard lock(mutex_);
    const size_t before = bytes_;
    shrink_to(bytes_ > bytes ? bytes_ - bytes : 0);
    return bytes_ < before;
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
  size_t limit_ = size_t{512} << 20;
  uint64_t clock_ = 0;
};

}  // namespace retape::detail
