#include "slabs.h"

#include <bit>
#include <new>
#include <utility>

namespace retape::detail {

Slabs::Batch Slabs::cut(void* memory, size_t block_bytes) {
  Slab* slab =
      new (memory) Slab{.capacity = static_cast<uint32_t>((bytes - sizeof(Slab)) / block_bytes)};
  auto* const first = reinterpret_cast<std::byte*>(slab + 1);
  std::byte* const last = first + (slab->capacity - 1) * block_bytes;
  for (std::byte* block = first; block < last; block += block_bytes) {
    new (block) FreeBlock{reinterpret_cast<FreeBlock*>(block + block_bytes)};
  }
  new (last) FreeBlock{nullptr};
  return {reinterpret_cast<FreeBlock*>(first), slab->capacity};
}

Slabs::Batch Slabs::take() {
  Slab* slab = first_;
  if (!slab) return {};
  unlink(slab);
  Batch batch{.count = std::exchange(slab->free_count, 0)};
  FreeBlock** end = &batch.first;
  auto* lines = reinterpret_cast<std::byte*>(slab);
  for (uint64_t& word : slab->free) {
    for (; word != 0; word &= word - 1) {
      *end = new (lines + std::countr_zero(word) * block_alignment) FreeBlock{nullptr};
      end = &(*end)->next;
    }
    lines += 64 * block_alignment;
  }
  return batch;
}

void Slabs::give(FreeBlock* blocks, FreeBlock*& unused) {
  while (blocks) {
    FreeBlock* block = std::exchange(blocks, blocks->next);
    const size_t offset = reinterpret_cast<uintptr_t>(block) % alignment;
    auto* slab = reinterpret_cast<Slab*>(reinterpret_cast<std::byte*>(block) - offset);
    const size_t line = offset / block_alignment;
    slab->free[line / 64] |= uint64_t{1} << (line % 64);
    if (++slab->free_count == 1) link(slab);
    if (slab->free_count == slab->capacity) {
      unlink(slab);
      unused = new (slab) FreeBlock{unused};
    }
  }
}

void Slabs::link(Slab* slab) {
  slab->previous = nullptr;
  slab->next = std::exchange(first_, slab);
  if (slab->next) slab->next->previous = slab;
}

void Slabs::unlink(Slab* slab) {
  (slab->previous ? slab->previous->next : first_) = slab->next;
  if (slab->next) slab->next->previous = slab->previous;
}

}  // namespace retape::detail
