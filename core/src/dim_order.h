#pragma once

#include <cstdint>
#include <utility>

#include "retape/core/tensor_list.h"

namespace retape::detail {

/// A tensor's stride along `dim` of a shape that it broadcasts to.
inline int64_t broadcast_stride(const Tensor& tensor, const Shape& shape, int64_t dim) {
  const int64_t own = dim - (shape.size() - tensor.dim());
  return own >= 0 && tensor.shape()[own] == shape[dim] ? tensor.stride()[own] : 0;
}

/// Sorts the dims of `shape` into the operands' memory order, innermost first. Earlier operands
/// take precedence, broadcast dims are ignored, and where no operand decides the order is
/// row-major.
inline Dims dims_innermost_first(const Shape& shape, Inputs operands) {
  // Positive if dim a lies outside dim b, negative if inside, zero if no operand tells.
  const auto compare = [&](int64_t a, int64_t b) {
    for (const Tensor& operand : operands) {
      const int64_t stride_a = broadcast_stride(operand, shape, a);
      const int64_t stride_b = broadcast_stride(operand, shape, b);
      if (stride_a == 0 || stride_b == 0) continue;
      if (stride_a != stride_b) return stride_a > stride_b ? 1 : -1;
      if (shape[a] > shape[b]) return 1;
    }
    return 0;
  };

  Dims order;
  for (int64_t d = shape.size() - 1; d >= 0; --d) order.push_back(d);
  // The relation is partial, which rules out std::sort.
  for (int64_t placed = 1; placed < order.size(); ++placed) {
    int64_t moving = placed;
    for (int64_t other = placed - 1; other >= 0; --other) {
      const int outcome = compare(order[other], order[moving]);
      if (outcome < 0) break;
      if (outcome > 0) std::swap(order[other], order[std::exchange(moving, other)]);
    }
  }
  return order;
}

}  // namespace retape::detail
