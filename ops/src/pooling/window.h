#pragma once

#include <cstdint>
#include <span>

#include "retape/kernels/network.h"
#include "retape/ops/attributes.h"
#include "retape/ops/sizes.h"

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

/// Throws unless `x` is such a tensor, and can be pooled to these spatial sizes.
void check_adaptive_pooling(const char* op, const Tensor& x, const Shape& sizes);

/// Lists the windows of a pooling op's two dims.
void list_windows(kernels::Window rows, kernels::Window columns, AttributeVisitor& a);

/// Sizes that were not given become a list of -1.
template <int N>
Shape listed(const Sizes<N>& sizes) {
  return sizes.given ? Shape(std::span<const int64_t>(sizes.values)) : Shape::filled(N, -1);
}

// Volumes are pooled in two steps, by the kernels for planes: along the height and the width, and
// along the depth.

/// Volumes as channels-last planes of (depth, 1), with a channel for each place in a slice.
Tensor depth_as_rows(const Tensor& volumes);

/// The reverse, after the depth has been pooled.
Tensor rows_as_depth(const Tensor& planes, const Shape& volumes);

}  // namespace retape::detail
