#pragma once

#include <cstddef>
#include <cstdint>

#include "retape/core/memory.h"

// The smallest blocks, which hold tensors' handles and the tape's nodes, are cut from slabs. A slab
// hands out its blocks in rising order, so those that are allocated one after another lie side by
// side, however they were freed before.

namespace retape::detail {

/// A block in a list of free ones.
struct FreeBlock {
  FreeBlock* next;
};

/// The slabs of one block size that have some blocks in use and some free. The caller locks.
class Slabs {
 public:
  static constexpr size_t largest_block = 512;
  static constexpr size_t alignment = size_t{16} << 10;
  /// This leaves room for malloc's own header, so that one slab can follow another.
  static constexpr size_t bytes = alignment - block_alignment;

  struct Batch {
    FreeBlock* first = nullptr;
    size_t count = 0;
  };

  /// Makes a slab of `memory`, and hands out all its blocks.
  static Batch cut(void* memory, size_t block_bytes);

  /// Hands out the free blocks of one slab, if there is any.
  Batch take();

  /// Takes a list of blocks back. The slabs that are then unused join the list `unused`.
  void give(FreeBlock* blocks, FreeBlock*& unused);

 private:
  struct alignas(block_alignment) Slab {
    uint32_t capacity;
    uint32_t free_count = 0;
    /// A bit for each cache line, which is set if a free block starts there.
    uint64_t free[alignment / block_alignment / 64] = {};
    Slab* previous = nullptr;
    Slab* next = nullptr;
  };

  static_assert(sizeof(Slab) == block_alignment);

  void link(Slab* slab);
  void unlink(Slab* slab);

  Slab* first_ = nullptr;
};

}  // namespace retape::detail
