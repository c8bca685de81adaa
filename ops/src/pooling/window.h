#pragma once

#include <cstdint>

#include "retape/kernels/network.h"

namespace retape::detail {

/// Lets a kernel for planes work on rows.
inline constexpr kernels::Window single_row = {.size = 1, .stride = 1, .padding = 0, .dilation = 1};

/// Throws unless its numbers are in range, which keeps arithmetic on them from overflowing.
void check_window(const char* op, kernels::Window window);

/// How many places a sliding window has along a dim of `length`. Checks the window, and throws if
/// there is no place. With `ceil_mode` the last may hang over the end, but not start in the
/// padding.
int64_t window_count(const char* op, int64_t length, kernels::Window window,
                     bool ceil_mode = false);

/// The same for pooling, which allows no more padding than half the window.
int64_t pooled_size(const char* op, int64_t length, kernels::Window window, bool ceil_mode);

/// Throws unless `x` has channels and `spatial` more dims, none empty, after a batch or none.
void check_pooled_shape(const char* op, const Tensor& x, int spatial);

}  // namespace retape::detail
