#include "composition.h"
#include "families.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"
#include "spatial/spatial.h"

namespace retape {
namespace {

/// Moves squares of pixels out of the channels, or into them.
Tensor shuffle_pixels(const char* op, const Tensor& x, int64_t factor, bool enlarges) {
  RETAPE_CHECK(factor > 0 && factor <= INT32_MAX, ValueError,
               "{}: the factor must be from 1 to 2^31 - 1, got {}", op, factor);
  RETAPE_CHECK(x.dim() >= 3, ShapeError, "{}: expected (..., channels, height, width), got {}", op,
               x.shape());
  Shape shape = x.shape();
  for (int64_t d = x.dim() - 3; d < x.dim(); ++d) {
    const bool is_channels = d == x.dim() - 3;
    const int64_t by = is_channels ? factor * factor : factor;
    if (is_channels == enlarges) {
      RETAPE_CHECK(shape[d] % by == 0, ShapeError, "{}: {} does not divide dim {} of shape {}", op,
                   by, d, x.shape());
      shape[d] /= by;
    } else {
      RETAPE_CHECK(shape[d] <= INT64_MAX / by, ShapeError,
                   "{}: a factor of {} is too large for shape {}", op, factor, x.shape());
      shape[d] *= by;
    }
  }
  if (x.numel() == 0) return x.reshape(shape).clone();
  const Tensor squares =
      enlarges ? x.reshape({-1, factor, factor, x.size(-2), x.size(-1)}).permute({0, 3, 1, 4, 2})
               : x.reshape({-1, shape[x.dim() - 2], factor, shape.back(), factor})
                     .permute({0, 2, 4, 1, 3});
  return squares.clone(MemoryFormat::contiguous).view(shape).contiguous(detail::format_of(x));
}

}  // namespace

Tensor pixel_shuffle(const Tensor& input, int64_t upscale_factor) {
  return detail::composed<"pixel_shuffle">(
      [=](const Tensor& x) { return shuffle_pixels("pixel_shuffle", x, upscale_factor, true); },
      input);
}

Tensor pixel_unshuffle(const Tensor& input, int64_t downscale_factor) {
  return detail::composed<"pixel_unshuffle">(
      [=](const Tensor& x) {
        return shuffle_pixels("pixel_unshuffle", x, downscale_factor, false);
      },
      input);
}

void detail::register_pixel_shuffle_ops() {
  OpFamily("layers").add_composites({"pixel_shuffle", "pixel_unshuffle"});
}

}  // namespace retape
