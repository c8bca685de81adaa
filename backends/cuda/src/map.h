#pragma once

#include <cstdlib>
#include <span>

#include "launch.h"

// What the kernels of single pointwise functions share with those of chains.

namespace retape::cuda_backend {

/// Where the compiler contracts depends on the code around a function, and a chain must give the
/// bits of its separate kernels.
inline constexpr Contraction pointwise_contraction = Contraction::off;

/// Of a function in pointwise::All, or of the identity.
const char* function_name(int function);

gpu::Constant constant_of(const Scalar& number);

/// A walk of 32-bit numbers has at most this many steps and reaches this far, with room to spare.
inline constexpr int64_t narrow_limit = int64_t{1} << 30;

/// These two fill in such a walk, and return false if it cannot hold the numbers.
template <class Walk>
bool set_narrow_sizes(Walk& walk, std::span<const int64_t> sizes) {
  int64_t count = 1;
  for (const int64_t size : sizes) count *= size;
  if (sizes.size() > std::size(walk.sizes) || count == 0 || count > narrow_limit) return false;
  walk.count = static_cast<int>(count);
  walk.rank = static_cast<int>(sizes.size());
  for (int d = 0; d < walk.rank; ++d) walk.sizes[d] = divisor_for<int>(sizes[d]);
  return true;
}

/// `stride_of` takes a dim and gives bytes.
template <class Walk>
bool set_narrow_strides(Walk& walk, int operand, DType dtype, const auto& stride_of) {
  int64_t reach = 0;
  for (int d = 0; d < walk.rank; ++d) {
    const int64_t stride = stride_of(d) / element_size(dtype);
    walk.strides[d][operand] = static_cast<int>(stride);
    reach += std::abs(stride) * (walk.sizes[d].value - 1);
  }
  return reach <= narrow_limit;
}

/// A thread for each packet, however many there are.
inline Geometry packet_geometry(const OnDevice& on, int64_t elements, int lanes) {
  const int64_t packets = ceil_div(elements, lanes);
  const dim3 block = threads_for(on, packets).block;
  return {static_cast<unsigned>(ceil_div(packets, block.x)), block};
}

}  // namespace retape::cuda_backend
