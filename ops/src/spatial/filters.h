#pragma once

#include <cstdint>
#include <optional>

#include "retape/core/tensor.h"
#include "retape/ops/resample.h"

// The modes of interpolate in which a result is a weighted sum of elements.

namespace retape::detail {

/// One spatial dim.
struct ResizedAxis {
  int64_t input;
  int64_t output;
  std::optional<double> scale_factor;

  /// How far apart the results lie in the input.
  template <class T>
  double step(bool align_corners) const {
    if (align_corners) return output > 1 ? T(input - 1) / T(output - 1) : 0;
    return scale_factor ? T(1 / *scale_factor) : T(input) / T(output);
  }
};

/// Resizes one dim of a float32, float64 or uint8 tensor. The result is contiguous.
Tensor filter_along(const Tensor& x, int64_t dim, const ResizedAxis& axis,
                    const InterpolateOptions& options);

}  // namespace retape::detail
