#pragma once

#include "retape/core/kernel_table.h"
#include "retape/ranges/metric.h"

// Distances between all pairs of points. `a` is (batch, rows, width) and `b` is (batch, columns,
// width), and the elements of a point are adjacent. All tensors are float32, or all float64, and
// none is empty. The arithmetic is in float64, and leaves its range only where the result does.

namespace retape::kernels {

using ranges::Metric;

/// Writes the contiguous (batch, rows, columns) distances.
RETAPE_KERNEL(distances, void(Out<> result, const Tensor& a, const Tensor& b, Metric metric));

/// Writes the gradient of `a` as the contiguous (pieces, batch, rows, width) terms of a sum. The
/// points of `b` are dealt out to the pieces in equal runs. `grad` and `distances` have any
/// strides. A Euclidean distance of zero passes on nothing, and each element that ties for a
/// Chebyshev distance gets the whole gradient.
RETAPE_KERNEL(distances_backward, void(Out<> a_grads, const Tensor& grad, const Tensor& distances,
                                       const Tensor& a, const Tensor& b, Metric metric));

}  // namespace retape::kernels
