#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>
#include <memory>
#include <type_traits>

#include "context.h"
#include "retape/core/make.h"

// What calls to cuBLASLt and cuDNN have in common.

namespace retape::cuda_backend {

/// Both libraries count in 32 bits.
inline constexpr int64_t largest_library_size = std::numeric_limits<int32_t>::max();

/// Some of their kernels have a block for each member of a batch, in a grid dim that ends at 65535.
inline constexpr int64_t largest_library_batch = 32768;

template <auto destroy>
struct Destroy {
  void operator()(auto* descriptor) const { destroy(descriptor); }
};

template <class Descriptor, auto destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Descriptor>, Destroy<destroy>>;

/// The largest power of two, up to 256, that divides a number of bytes.
inline uint32_t alignment_of(uint64_t bytes) { return 1U << std::countr_zero(bytes | 256); }

inline uint32_t alignment_of(const void* address) {
  return alignment_of(reinterpret_cast<uintptr_t>(address));
}

/// A pointer to 0 or 1, to pass as alpha or beta for data of this dtype. It is a float or a double,
/// followed by a zero that serves as the imaginary part for complex data.
inline const void* factor(bool value, DType dtype) {
  alignas(16) static constexpr float floats[2][2] = {{0, 0}, {1, 0}};
  alignas(16) static constexpr double doubles[2][2] = {{0, 0}, {1, 0}};
  if (to_real(dtype) == float64) return doubles[value];
  return floats[value];
}

/// Scratch memory for one call. Like any tensor, it may be freed while the call is still queued,
/// because it is reused only in stream order.
class Workspace {
 public:
  Workspace(const OnDevice& on, size_t bytes) {
    if (bytes == 0) return;
    memory_ = detail::make_empty(bytes, uint8, Device(DeviceType::cuda, on.device()));
  }

  void* data() const { return memory_.defined() ? memory_.data_ptr() : nullptr; }

 private:
  Tensor memory_;
};

}  // namespace retape::cuda_backend
