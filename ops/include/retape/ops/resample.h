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

enum class InterpolateMode : uint8_t {
  nearest,
  nearest_exact,
  linear,
  bilinear,
  trilinear,
  bicubic,
  lanczos,
  area
};

/// Give `size` or `scale_factor`, with one value or one for each spatial dim.
struct InterpolateOptions {
  Shape size = {};
  std::vector<double> scale_factor = {};
  InterpolateMode mode = InterpolateMode::nearest;
  std::optional<bool> align_corners = {};
  bool recompute_scale_factor = false;
  /// Widens the filter by as much as a dim shrinks. Bilinear and bicubic take it; lanczos needs it.
  bool antialias = false;
};

/// `input` is (batch, channels, spatial dims).
RETAPE_API Tensor interpolate(const Tensor& input, const InterpolateOptions& options);

/// Turns (..., channels * factor^2, height, width) into (..., channels, height * factor, width *
/// factor).
RETAPE_API Tensor pixel_shuffle(const Tensor& input, int64_t upscale_factor);

/// The inverse of pixel_shuffle.
RETAPE_API Tensor pixel_unshuffle(const Tensor& input, int64_t downscale_factor);

/// How grid_sample reads between elements. In a volume, bilinear is trilinear.
enum class GridSampleMode : uint8_t { bilinear, nearest, bicubic };

/// What grid_sample reads beyond the edges.
enum class GridSamplePadding : uint8_t { zeros, border, reflection };

struct GridSampleOptions {
  GridSampleMode mode = GridSampleMode::bilinear;
  GridSamplePadding padding_mode = GridSamplePadding::zeros;
  /// Whether -1 and 1 are the centres of the outermost elements. By default they are their edges.
  std::optional<bool> align_corners = {};
};

/// Reads images of (batch, channels, height, width) at the points of a grid of (batch, rows,
/// columns, 2), or volumes likewise. A point is (x, y) or (x, y, z), each from -1 to 1 across the
/// input, and x runs along the last dim. A point with a NaN gives NaN.
RETAPE_API Tensor grid_sample(const Tensor& input, const Tensor& grid,
                              const GridSampleOptions& options = {});

struct AffineGridOptions {
  std::optional<bool> align_corners = {};  ///< as for grid_sample
};

/// The grid with which grid_sample gives a result of shape `size`. `theta` is (batch, 2, 3) or
/// (batch, 3, 4), and maps the result's coordinates to the input's.
RETAPE_API Tensor affine_grid(const Tensor& theta, const Shape& size,
                              const AffineGridOptions& options = {});

}  // namespace retape
