#include <algorithm>

#include "retape/io/image.h"
#include "retape/ops/resample.h"

namespace retape {
namespace {

Tensor scaled_to_unit_range(const Tensor& images, const MakeGridOptions& options) {
  constexpr double least_range = 1e-5;
  RETAPE_CHECK(images.is_floating_point(), DTypeError,
               "make_grid: normalize takes floating values, got {}", images.dtype());
  // The range of 16-bit values may be beyond their own.
  const Tensor x = images.element_size() < 4 ? images.to(float32) : images;
  if (options.value_range) {
    const auto [low, high] = *options.value_range;
    RETAPE_CHECK(low <= high, ValueError, "make_grid: value_range must rise, got {} and {}", low,
                 high);
    return x.clamp(low, high).sub_(low).div_(std::max(high - low, least_range)).to(images.dtype());
  }
  const Dims dims = options.scale_each ? Dims{1, 2, 3} : Dims{0, 1, 2, 3};
  const Tensor above = x.sub(x.amin(dims, {.keepdim = true}));
  return above.div(above.amax(dims, {.keepdim = true}).clamp_min(least_range)).to(images.dtype());
}

}  // namespace

Tensor make_grid(const Tensor& images, const MakeGridOptions& options) {
  RETAPE_CHECK(images.dim() >= 2 && images.dim() <= 4 && images.numel() > 0, ShapeError,
               "make_grid: expected (images, channels, height, width) or one image, and not "
               "empty; got {}",
               images.shape());
  const int64_t gap = options.padding;
  RETAPE_CHECK(options.nrow > 0 && gap >= 0, ValueError,
               "make_grid: nrow must be positive and padding at least 0, got {} and {}",
               options.nrow, gap);
  Tensor x = images.detach();
  while (x.dim() < 4) x = x.unsqueeze(0);
  if (options.normalize) x = scaled_to_unit_range(x, options);
  if (x.size(1) == 1) x = x.repeat({1, 3, 1, 1});
  const int64_t count = x.size(0);
  if (count == 1) return x.squeeze(0);

  // Each cell has a gap above and to its left, and blank cells fill up the last row.
  const int64_t columns = std::min(options.nrow, count);
  const int64_t rows = (count + columns - 1) / columns;
  const PadOptions blank = {.value = options.pad_value};
  const Tensor cells = pad(x, {gap, 0, gap, 0, 0, 0, 0, rows * columns - count}, blank);
  const Tensor grid = cells.unflatten(0, {rows, columns}).permute({2, 0, 3, 1, 4});
  return pad(grid.flatten(3).flatten(1, 2), {0, gap, 0, gap}, blank);
}

}  // namespace retape
