#include "spatial/filters.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "retape/core/layout.h"
#include "retape/tensor.h"

namespace retape::detail {
namespace {

/// The elements that each result sums, and their weights, both as (taps, results). The indices of a
/// result do not fall, and may repeat.
struct FilterTaps {
  Tensor index;
  Tensor weight;
};

/// How far from its centre a filter reaches, in elements.
int64_t radius_of(InterpolateMode mode) {
  if (mode == InterpolateMode::lanczos) return 3;
  return mode == InterpolateMode::bicubic ? 2 : 1;
}

/// The filter at distances that lie within its radius.
Tensor filter_at(const Tensor& distance, const InterpolateOptions& options) {
  if (options.mode == InterpolateMode::lanczos) {
    const Tensor angle = distance * std::numbers::pi;
    return where(distance == 0, 1, 3 * angle.sin() * (angle / 3).sin() / angle.square());
  }
  if (options.mode != InterpolateMode::bicubic) return 1 - distance;
  // Keys' cubic convolution, with Pillow's parameter for antialiasing and otherwise OpenCV's.
  const double a = options.antialias ? -0.5 : -0.75;
  return where(distance < 1, ((a + 2) * distance - (a + 3)) * distance.square() + 1,
               a * (distance - 1) * (distance - 2).square());
}

/// The nearest elements on both sides, of which those beyond an end repeat that end.
FilterTaps nearest_taps(const ResizedAxis& axis, const InterpolateOptions& options,
                        const TensorOptions& type) {
  const bool aligns = options.align_corners.value_or(false);
  const double step = type.dtype == float64 ? axis.step<double>(aligns) : axis.step<float>(aligns);
  const int64_t radius = radius_of(options.mode);
  const Tensor results = arange(0, axis.output, 1, type);
  const Tensor at = aligns ? results * step : (results + 0.5) * step - 0.5;
  if (radius == 1) at.clamp_min_(0);
  const Tensor below = at.floor().to(int64).clamp_max_(axis.input - 1);
  const Tensor share = (at - below).clamp_(0, 1);
  const Tensor steps = arange(1 - radius, 1 + radius, 1, below.options()).unsqueeze(1);
  return {(below + steps).clamp_(0, axis.input - 1),
          radius == 1 ? stack({1 - share, share}) : filter_at((share - steps).abs_(), options)};
}

/// The filter is stretched by as much as the dim shrinks, is cut off at the ends, and sums to one.
FilterTaps antialiased_taps(const ResizedAxis& axis, const InterpolateOptions& options,
                            Device device) {
  const TensorOptions type{.dtype = float64, .device = device};
  const double step = axis.step<double>(options.align_corners.value_or(false));
  const double stretch = std::max(step, 1.0);
  const double reach = static_cast<double>(radius_of(options.mode)) * stretch;
  const auto count = std::min(static_cast<int64_t>(std::ceil(2 * reach)), axis.input);
  const Tensor centre = (arange(0, axis.output, 1, type) + 0.5) * step;
  const Tensor first = (centre - reach + 0.5).floor_().clamp_(0, axis.input - 1);
  const Tensor last = (centre + reach - 0.5).floor_().clamp_max_(axis.input - 1);
  const Tensor index = (first + arange(0, count, 1, type).unsqueeze(1)).minimum(last);
  // A window with fewer elements repeats its last one, whose weight is divided among the copies.
  // Weights of zero would instead turn an infinity into NaN.
  const Tensor copies = where(index == last, count - (last - first), 1).clamp_min_(1);
  const Tensor weight = filter_at((index + 0.5 - centre).abs_() / stretch, options) / copies;
  return {index.to(int64), weight / weight.sum(0)};
}

/// As image libraries do for bytes, each element gets one weight in 16-bit fixed point.
FilterTaps in_fixed_point(const FilterTaps& taps, int64_t length) {
  const Tensor first = taps.index.narrow(0, 0, 1);
  const Tensor weight = zeros_like(taps.weight).scatter_add_(0, taps.index - first, taps.weight);
  const Tensor unit = ((0x1p15 - 0.5) / weight.max()).log2().floor().clamp_max(22).exp2();
  const Tensor steps = arange(0, weight.size(0), 1, first.options()).unsqueeze(1);
  return {(first + steps).clamp_max_(length - 1),
          (weight * unit + 0.5 * weight.sign()).trunc() / unit};
}

/// In the dtype of the weights.
Tensor sum_of_taps(const Tensor& x, int64_t dim, const FilterTaps& taps) {
  const int64_t count = taps.index.size(0);
  // Picking short slices is slow, so for more than two taps it pays to make them long.
  if (count > 2 && dim > 0 &&
      checked_numel("interpolate", x.shape().sublist(dim + 1, x.dim())) < 32) {
    return sum_of_taps(x.movedim(dim, 0).contiguous(), 0, taps).movedim(0, dim).contiguous();
  }
  Shape slices = x.shape().sublist(dim, x.dim());
  slices[0] = taps.index.size(1);
  Shape along_dim = Shape::filled(slices.size(), 1);
  along_dim[0] = slices[0];
  Tensor weight = taps.weight.unflatten(1, along_dim);
  // If the slices after the dim are short, the weights are expanded over them. The pointwise
  // kernels then run one long loop instead of many short ones.
  constexpr int64_t short_slice = 256;
  if (checked_numel("interpolate", slices) < slices[0] * short_slice) {
    slices.insert(0, count);
    weight = weight.expand(slices).contiguous();
  }
  // Many taps are read at once, since each would otherwise take a pass over the input.
  constexpr int64_t few_taps = 4;
  if (count > few_taps) {
    const Tensor read = x.index_select(dim, taps.index.flatten()).to(weight.dtype());
    return read.mul_(weight.flatten(0, 1)).unflatten(dim, taps.index.shape()).sum(dim);
  }
  const auto read = [&](int64_t k) {
    return x.index_select(dim, taps.index.select(0, k)).to(weight.dtype());
  };
  Tensor sum = read(0).mul_(weight.select(0, 0));
  for (int64_t k = 1; k < count; ++k) sum.addcmul_(read(k), weight.select(0, k));
  return sum;
}

}  // namespace

Tensor filter_along(const Tensor& x, int64_t dim, const ResizedAxis& axis,
                    const InterpolateOptions& options) {
  const bool is_bytes = x.dtype() == uint8;
  // As in PyTorch, only plain bicubic heeds a scale factor that leaves the size as it is.
  const bool heeds_factor = options.mode == InterpolateMode::bicubic && !options.antialias &&
                            !is_bytes && axis.scale_factor.value_or(1) != 1;
  if (axis.output == axis.input && !heeds_factor) return x.clone(MemoryFormat::contiguous);
  FilterTaps taps = options.antialias
                        ? antialiased_taps(axis, options, x.device())
                        : nearest_taps(axis, options, {is_bytes ? float64 : x.dtype(), x.device()});
  if (!is_bytes) return sum_of_taps(x, dim, {taps.index, taps.weight.to(x.dtype())});
  // These sums are exact, and are rounded after each dim.
  taps = in_fixed_point(taps, axis.input);
  const DType exact = options.antialias ? float64 : float32;
  const Tensor sum = sum_of_taps(x, dim, {taps.index, taps.weight.to(exact)});
  return sum.add_(0.5).clamp_(0, 255).to(uint8);
}

}  // namespace retape::detail
