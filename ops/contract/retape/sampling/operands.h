#pragma once

#include "taps.h"

// What the kernels of grid_sample work on, as plain data that a card can be given.

namespace retape::sampling {

using Position = long long;

enum class Pass : int {
  read,           ///< writes `values` from `image`
  spread,         ///< adds `values`, which are gradients, to `image`
  differentiate,  ///< writes `grid_grad` from `image` and the gradients in `values`
};

/// The operands of a pass.
struct Operands {
  void* image;
  void* values;      ///< contiguous (batch, channels, points)
  const void* grid;  ///< contiguous (batch, points, dims), as the next is
  void* grid_grad;
  Position batch;
  Position channels;
  Position points;
  Position batch_stride;  ///< the image's, as all strides here are
  Position channel_stride;
  Position sizes[3];  ///< in the order of a point's coordinates, so the last dim comes first
  Position strides[3];
  int dims;
  Settings how;
};

}  // namespace retape::sampling
