#pragma once

#include <cstdint>

#include "retape/kernels/network.h"

// The tensors here are contiguous (planes, rows, columns, depth), which covers both memory formats.
// They are all float32, all float64 or all int64, and not empty.

namespace retape::kernels {

/// The windows lie as retape/pooling/windows.h says, so those of size 0 are adaptive. None is
/// dilated, and each holds an element.
struct Averaging {
  Window rows = {};
  Window columns = {};
  /// Whether the padding under a window counts in its divisor. What hangs over the padding does
  /// not.
  bool counts_padding = false;
  int64_t divisor = 0;  ///< of every window, unless 0
};

/// Integers are divided towards zero.
RETAPE_KERNEL(avg_pool2d, void(Out<> result, const Tensor& input, const Averaging& how));

/// Writes all of `input_grad`. It is never asked of integers.
RETAPE_KERNEL(avg_pool2d_backward,
              void(Out<> input_grad, const Tensor& grad, const Averaging& how));

}  // namespace retape::kernels
