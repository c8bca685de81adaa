#pragma once

#include <cstdint>
#include <string_view>

#include "retape/core/error.h"
#include "retape/core/layout.h"

// Empty tensors and expanded views need no memory, so only these limits bound their sizes.

namespace retape::detail {

/// The most elements of a tensor, with its empty dims left out. No address space holds more, and
/// sums of sizes, and their products with small numbers, stay well within 64 bits.
inline constexpr int64_t max_numel = int64_t{1} << 48;

/// The most views that split, chunk and unbind cut a tensor into. Each takes memory of its own.
inline constexpr int64_t max_parts = int64_t{1} << 24;

/// As checked_numel, for a view, which has no allocation to refuse a shape that is too large.
inline int64_t checked_view_numel(std::string_view op, const Shape& shape) {
  const int64_t numel = checked_numel(op, shape);
  RETAPE_CHECK(numel <= max_numel, ShapeError, "{}: shape {} has more than 2^48 elements", op,
               shape);
  return numel;
}

}  // namespace retape::detail
