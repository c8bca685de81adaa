#pragma once

#include <cstddef>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "context.h"

namespace retape::cuda_backend {

/// Keeps freed blocks, since asking CUDA for one is slow and giving one back waits for the card.
///
/// A block goes back to its owner, a stream or a recorded graph, and only the owner gets it again.
/// The owner's work runs in order, so the host need not know when the old use ends.
class BlockCache {
 public:
  using Owner = const void*;

  /// A card's memory.
  static BlockCache& of(int device);
  /// Page-locked host memory, which has one owner: null.
  static BlockCache& pinned();

  /// Empties the cache and tries again before it throws OutOfMemory.
  void* take(size_t bytes, Owner owner);
  void give(void* block) noexcept;

  /// Makes the reuse of the block around `address`, if it is one of these, wait for `stream` too.
  void note_use(const void* address, const cuda::Stream& stream);

  bool contains(const void* address);
  Owner owner_of(const void* block);
  void hand_over(Owner from, Owner to);

  /// Frees the cached blocks, except those of a graph, which its replays still write to.
  void empty();

  /// Marks an owner as a graph, so that `empty` leaves its blocks alone until `hand_over`.
  void add_graph(Owner graph);

 private:
  static constexpr int host = -1;

  struct Block {
    size_t bytes;
    Owner owner;
    std::vector<cuda::Stream> other_users;
    std::vector<cuda::Event> awaited;
  };
  using Blocks = std::map<const char*, Block>;

  explicit BlockCache(int device) : device_(device) {}

  Blocks::iterator find_containing(const void* address);
  void push_free(const char* block);
  void reclaim_finished(bool wait);
  void release_free_blocks();
  void* from_cuda(size_t bytes) const;

  int device_;
  std::mutex mutex_;
  Blocks blocks_;
  std::map<std::pair<Owner, size_t>, std::vector<const char*>> free_lists_;
  std::vector<const char*> in_use_elsewhere_;
  std::vector<Owner> graphs_;
};

}  // namespace retape::cuda_backend
