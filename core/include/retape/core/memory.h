#pragma once

#include <cstddef>

#include "retape/core/api.h"

namespace retape {

/// Freed host blocks are kept for reuse, so that a steady training step meets no page faults.
namespace cpu {

/// Bytes waiting for reuse: the shared large blocks plus every thread's small ones.
RETAPE_API size_t memory_cached();

/// Frees the blocks and oneDNN primitives that are shared, or kept by this thread and its team.
RETAPE_API void empty_cache();

/// Bounds the shared cache of large blocks and returns the previous bound.
RETAPE_API size_t set_cache_limit(size_t bytes);

}  // namespace cpu

namespace detail {

inline constexpr size_t block_alignment = 64;

/// An aligned host block, which any thread may free. Throws OutOfMemory.
RETAPE_API void* allocate(size_t bytes);
RETAPE_API void deallocate(void* block, size_t bytes) noexcept;

/// Gives the system about this many bytes of the large blocks that wait for reuse.
void release_cached(size_t bytes);

/// Makes `new` and `delete` of a derived class use the block cache.
struct Pooled {
  static void* operator new(size_t bytes) { return allocate(bytes); }  // NOLINT: sized delete
  static void operator delete(void* block, size_t bytes) noexcept { deallocate(block, bytes); }
};

/// Uninitialised working memory for the length of a scope.
template <class T>
class Scratch {
 public:
  explicit Scratch(size_t count)
      : bytes_(count * sizeof(T)), data_(static_cast<T*>(allocate(bytes_))) {}
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { deallocate(data_, bytes_); }

  T* data() const { return data_; }
  T& operator[](size_t index) const { return data_[index]; }

 private:
  size_t bytes_;
  T* data_;
};

}  // namespace detail
}  // namespace retape
