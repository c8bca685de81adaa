#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>

namespace retape::detail {

/// No host block is larger.
inline constexpr size_t largest_block = size_t{1} << 60;

/// The size to which a block is rounded up, so that it can serve others when it is freed.
struct SizeClass {
  size_t index;
  size_t bytes;
};

/// Steps of 64 bytes up to 512, then eight steps to each doubling: at most an eighth is wasted.
constexpr SizeClass size_class(size_t bytes) {
  const size_t last = std::max<size_t>(bytes, 1) - 1;
  if (last < 512) [[likely]] {
    return {.index = last / 64, .bytes = (last | 63U) + 1};
  }
  const size_t shift = std::bit_width(last) - 4;
  const size_t step = last >> shift;
  return {.index = (shift - 6) * 8 + step, .bytes = (step + 1) << shift};
}

}  // namespace retape::detail
