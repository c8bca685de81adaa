#pragma once

#include <cstdint>

#include "retape/core/kernel_table.h"

// Floating-point tensors here are all float32 or all float64, and contiguous unless noted.

namespace retape::kernels {

/// A pooling window along one dim.
struct Window {
  int64_t size;
  int64_t stride;
  int64_t padding;
  int64_t dilation;
};

/// Pools the last two dims. `positions` (int32) says where in its plane each maximum is: the first
/// of equals, and a NaN before any number. Every window holds at least one element. In this kernel
/// and the next, the tensors may instead all be channels_last, and the floats may all have 16 bits.
RETAPE_KERNEL(max_pool2d, void(Out<> result, Out<> positions, const Tensor& input, Window rows,
                               Window columns));

/// Fills `input_grad` with zeros and adds each of `grad` at its position in the plane.
RETAPE_KERNEL(max_pool2d_backward, void(Out<> input_grad, const Tensor& grad,
                                        const Tensor& positions, Window rows, Window columns));

struct ClassScores {
  Tensor logits;  ///< (rows, classes)
  Tensor target;  ///< (rows,), int64
  Tensor weight;  ///< (classes,), or (rows, classes), or undefined for ones
  int64_t ignore_index;
  double target_share;     ///< of its weight, what the target class counts with
  double share_per_class;  ///< of its weight, what every class counts with besides

  int64_t weight_row_stride() const {
    return weight.defined() && weight.dim() == 2 ? weight.size(1) : 0;
  }
};

inline void visit_tensors(const ClassScores& t, Access access, TensorVisitor visit) {
  visit_each(visit, access, t.logits, t.target, t.weight);
}

/// Each row's loss, zero if it is ignored, and in the 0-d `total_weight` the sum of the weights of
/// the other rows' targets. A class that counts with 0 adds nothing, whatever its logit. A target
/// out of range is an IndexError.
RETAPE_KERNEL(cross_entropy, void(Out<> losses, Out<> total_weight, const ClassScores& scores));

/// `grad` has one element for each row, at any stride.
RETAPE_KERNEL(cross_entropy_backward,
              void(Out<> logits_grad, const Tensor& grad, const ClassScores& scores));

}  // namespace retape::kernels
