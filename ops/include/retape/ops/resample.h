#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "retape/core/api.h"
#include "retape/core/tensor.h"

// Ops that change the size of the last dims.

namespace retape {

enum class PadMode : uint8_t { constant, reflect, replicate, circular };

struct PadOptions {
  PadMode mode = PadMode::constant;
  Scalar value = 0;
};

/// `sizes` gives what goes before and after the last dim, then the one before it, and so on. A
/// negative size crops.
RETAPE_API Tensor pad(const Tensor& input, const Shape& sizes, const PadOptions& options = {});

enum class InterpolateMode : uint8_t { nearest, nearest_exact, linear, bilinear };

/// Give `size` or `scale_factor`, with one value or one for each spatial dim.
struct InterpolateOptions {
  Shape size = {};
  std::vector<double> scale_factor = {};
  InterpolateMode mode = InterpolateMode::nearest;
  std::optional<bool> align_corners = {};
  bool recompute_scale_factor = false;
};

/// `input` is (batch, channels, spatial dims).
RETAPE_API Tensor interpolate(const Tensor& input, const InterpolateOptions& options);

}  // namespace retape
