// Resamples one dim at a time by index. Positions are computed on the device, so that a captured
// graph can replay them, and in PyTorch's precision, since rounding decides which element is read.

#include <cmath>

#include "composition.h"
#include "families.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"
#include "spatial/filters.h"
#include "spatial/spatial.h"

namespace retape {
namespace {

constexpr const char* interpolate_name = "interpolate";

using detail::ResizedAxis;

ResizedAxis axis_of(const Tensor& x, int64_t spatial_dim, const InterpolateOptions& options) {
  constexpr const char* op = interpolate_name;
  const int64_t length = x.size(2 + spatial_dim);
  const auto own = [&](const auto& list) { return list[list.size() == 1 ? 0 : spatial_dim]; };
  const auto check = [&](double size) {
    RETAPE_CHECK(size >= 1 && size <= INT32_MAX, ShapeError,
                 "{}: a result has from 1 to 2^31 - 1 elements along a dim, got {} for dim {}", op,
                 size, 2 + spatial_dim);
    return static_cast<int64_t>(size);
  };
  if (!options.size.empty()) return {length, check(static_cast<double>(own(options.size))), {}};
  const double factor = own(options.scale_factor);
  const int64_t size = check(std::floor(static_cast<double>(length) * factor));
  return {length, size, options.recompute_scale_factor ? std::nullopt : std::optional(factor)};
}

Tensor nearest(const Tensor& x, int64_t dim, const ResizedAxis& axis, bool exact) {
  Tensor at = arange(0, axis.output, 1, {.dtype = float32, .device = x.device()});
  if (exact) at.add_(0.5);
  at.mul_(axis.step<float>(false));
  return x.index_select(dim, at.to(int64).clamp_max_(axis.input - 1));
}

Tensor area_means(const Tensor& x, const InterpolateOptions& options) {
  const auto size = [&](int64_t d) { return axis_of(x, d, options).output; };
  if (x.dim() == 3) return adaptive_avg_pool1d(x, size(0));
  if (x.dim() == 4) return adaptive_avg_pool2d(x, {size(0), size(1)});
  return adaptive_avg_pool3d(x, {size(0), size(1), size(2)});
}

/// How many spatial dims a mode with a filter takes, or 0 for another mode.
int64_t filtered_dims(InterpolateMode mode) {
  using enum InterpolateMode;
  if (mode == nearest || mode == nearest_exact || mode == area) return 0;
  if (mode == linear) return 1;
  return mode == trilinear ? 3 : 2;
}

void check_interpolation(const Tensor& x, const InterpolateOptions& options) {
  constexpr const char* op = interpolate_name;
  const int64_t filtered = filtered_dims(options.mode);
  const int64_t spatial = x.dim() - 2;
  const auto sizes = static_cast<int64_t>(options.size.size());
  const auto factors = static_cast<int64_t>(options.scale_factor.size());
  RETAPE_CHECK((sizes == 0) != (factors == 0), ValueError, "{}: give either size or scale_factor",
               op);
  RETAPE_CHECK(sizes == 0 || !options.recompute_scale_factor, ValueError,
               "{}: recompute_scale_factor needs a scale_factor, not a size", op);
  RETAPE_CHECK(filtered > 0 || !options.align_corners, ValueError,
               "{}: the nearest modes and area do not take align_corners", op);
  RETAPE_CHECK(filtered == 2 || !options.antialias, ValueError,
               "{}: only bilinear, bicubic and lanczos take antialias", op);
  RETAPE_CHECK(options.mode != InterpolateMode::lanczos ||
                   (options.antialias && options.align_corners != true),
               ValueError, "{}: lanczos needs antialias, and cannot align the corners", op);
  RETAPE_CHECK(spatial >= 1 && spatial <= 3 && detail::has_samples_of(x, 1 + spatial), ShapeError,
               "{}: expected a batch, channels and 1 to 3 spatial dims, of which only the batch "
               "can be empty; got shape {}",
               op, x.shape());
  RETAPE_CHECK(sizes + factors == 1 || sizes + factors == spatial, ShapeError,
               "{}: expected one size or scale factor, or one for each spatial dim of shape {}; "
               "got {}",
               op, x.shape(), sizes + factors);
  RETAPE_CHECK(filtered == 0 || spatial == filtered, ShapeError,
               "{}: linear takes 1 spatial dim, bilinear 2 as bicubic and lanczos do, and "
               "trilinear 3; got shape {}",
               op, x.shape());
  const bool takes_bytes = filtered % 2 == 0 && options.mode != InterpolateMode::area;
  RETAPE_CHECK(x.is_floating_point() || (takes_bytes && x.dtype() == uint8), DTypeError,
               "{}: expected a floating-point {}input, got {}", op, takes_bytes ? "or uint8 " : "",
               x.dtype());
}

}  // namespace

Tensor interpolate(const Tensor& tensor, const InterpolateOptions& options) {
  const auto body = [=](const Tensor& input) -> Tensor {
    const InterpolateMode mode = options.mode;
    check_interpolation(input, options);
    if (mode == InterpolateMode::area) return area_means(input, options);
    const int64_t spatial = input.dim() - 2;
    const auto resize = [&](const Tensor& x, int64_t dim, int64_t place) {
      const ResizedAxis axis = axis_of(input, spatial - 1 - place, options);
      return filtered_dims(mode) > 0
                 ? detail::filter_along(x, dim, axis, options)
                 : nearest(x, dim, axis, mode == InterpolateMode::nearest_exact);
    };
    // Results and gradients are rounded to 16 bits once, not after each dim.
    const Tensor wide = input.to(detail::widened(input.dtype()));
    return detail::resize_last_dims(wide, spatial, resize).to(input.dtype());
  };
  return detail::composed<"interpolate">(body, tensor);
}

void detail::register_interpolate_ops() { OpFamily("layers").add_composites({interpolate_name}); }

}  // namespace retape
