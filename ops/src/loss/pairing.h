#pragma once

#include "retape/core/layout.h"
#include "retape/core/tensor.h"

namespace retape::detail {

/// One operand may broadcast to the other. If both did, as (N, 1) and (N) do, every prediction
/// would be compared with every target.
inline void check_pairing(const char* op, const Tensor& input, const Tensor& target) {
  if (input.shape() == target.shape()) return;
  const Shape joint = broadcast_shapes(op, input.shape(), target.shape());
  const auto is_stretched = [&](const Tensor& x) {
    for (int64_t d = 1; d <= joint.size(); ++d) {
      if (joint[joint.size() - d] != (d <= x.dim() ? x.size(-d) : 1)) return true;
    }
    return false;
  };
  RETAPE_CHECK(!is_stretched(input) || !is_stretched(target), ShapeError,
               "{}: the input {} and the target {} would both be stretched, to {}; give them one "
               "shape with squeeze or reshape, or expand them if every pair is meant",
               op, input.shape(), target.shape(), joint);
}

}  // namespace retape::detail
