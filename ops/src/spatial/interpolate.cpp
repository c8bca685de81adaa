// Resamples one dim at a time by index. Positions are computed on the device, so that a captured
// graph can replay them, and in PyTorch's precision, since rounding decides which element is read.

#include <cmath>

#include "composition.h"
#include "families.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"
#include "spatial/spatial.h"

namespace retape {
namespace {

constexpr const char* op = "interpolate";

/// One spatial dim.
struct Axis {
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

Axis axis_of(const Tensor& x, int64_t spatial_dim, const InterpolateOptions& options) {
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

Tensor counting(const Tensor& x, int64_t count, DType dtype) {
  return arange(0, count, 1, {.dtype = dtype, .device = x.device()});
}

Tensor nearest(const Tensor& x, int64_t dim, const Axis& axis, bool exact) {
  Tensor at = counting(x, axis.output, float32);
  if (exact) at.add_(0.5);
  at.mul_(axis.step<float>(false));
  return x.index_select(dim, at.to(int64).clamp_max_(axis.input - 1));
}

/// Each result lies between two neighbours, and `weight` is the share of the second.
struct Neighbours {
  Neighbours(const Tensor& x, int64_t dim, const Axis& axis, bool align_corners, DType precision) {
    const double step =
        precision == float64 ? axis.step<double>(align_corners) : axis.step<float>(align_corners);
    const Tensor index = counting(x, axis.output, precision);
    const Tensor at = align_corners ? index * step : ((index + 0.5) * step - 0.5).clamp_min_(0);
    const Tensor lower = at.to(int64).clamp_max_(axis.input - 1);
    first = x.index_select(dim, lower);
    second = x.index_select(dim, (lower + 1).clamp_max_(axis.input - 1));
    Shape along_dim = Shape::filled(x.dim() - dim, 1);
    along_dim[0] = axis.output;
    weight = (at - lower).clamp_(0, 1).view(along_dim);
  }

  Tensor first;
  Tensor second;
  Tensor weight;
};

Tensor linear_floats(const Tensor& x, int64_t dim, const Axis& axis, bool align_corners) {
  const auto [first, second, weight] = Neighbours(x, dim, axis, align_corners, x.dtype());
  // If the slices after the dim are short, the weights are expanded over them. The pointwise
  // kernels then run one long loop instead of many short ones.
  constexpr int64_t short_slice = 256;
  const Shape slices = first.shape().sublist(dim, first.dim());
  const bool spreads = detail::checked_numel(op, slices) < axis.output * short_slice;
  const Tensor share = spreads ? weight.expand(slices).contiguous() : weight;
  return first.mul_(1 - share).addcmul_(second, share);
}

/// As image libraries do it: with weights in 16-bit fixed point, and rounding after each dim.
Tensor linear_bytes(const Tensor& x, int64_t dim, const Axis& axis, bool align_corners) {
  const auto [first, second, weight] = Neighbours(x, dim, axis, align_corners, float64);
  const Tensor largest = weight.maximum(1 - weight).max();
  const Tensor unit = where(largest * 0x1p15 + 0.5 < 0x1p15, 0x1p15, 0x1p14);
  const auto rounded = [&](const Tensor& w) {
    return ((w * unit + 0.5).floor() / unit).to(float32);
  };
  const Tensor sum = first * rounded(1 - weight) + second * rounded(weight);
  return sum.add_(0.5).clamp_max_(255).to(uint8);
}

void check(const Tensor& x, const InterpolateOptions& options, bool is_linear) {
  const int64_t spatial = x.dim() - 2;
  const auto sizes = static_cast<int64_t>(options.size.size());
  const auto factors = static_cast<int64_t>(options.scale_factor.size());
  RETAPE_CHECK((sizes == 0) != (factors == 0), ValueError, "{}: give either size or scale_factor",
               op);
  RETAPE_CHECK(sizes == 0 || !options.recompute_scale_factor, ValueError,
               "{}: recompute_scale_factor needs a scale_factor, not a size", op);
  RETAPE_CHECK(is_linear || !options.align_corners, ValueError,
               "{}: only the linear and bilinear modes take align_corners", op);
  RETAPE_CHECK(spatial >= 1 && spatial <= 3 && detail::has_samples_of(x, 1 + spatial), ShapeError,
               "{}: expected a batch, channels and 1 to 3 spatial dims, of which only the batch "
               "can be empty; got shape {}",
               op, x.shape());
  RETAPE_CHECK(sizes + factors == 1 || sizes + factors == spatial, ShapeError,
               "{}: expected one size or scale factor, or one for each spatial dim of shape {}; "
               "got {}",
               op, x.shape(), sizes + factors);
  RETAPE_CHECK(!is_linear || spatial == (options.mode == InterpolateMode::linear ? 1 : 2),
               ShapeError, "{}: linear takes 1 spatial dim and bilinear 2, got shape {}", op,
               x.shape());
  const bool takes_bytes = options.mode != InterpolateMode::linear;
  RETAPE_CHECK(x.is_floating_point() || (takes_bytes && x.dtype() == uint8), DTypeError,
               "{}: expected a floating-point {}input, got {}", op, takes_bytes ? "or uint8 " : "",
               x.dtype());
}

}  // namespace

Tensor interpolate(const Tensor& tensor, const InterpolateOptions& options) {
  const auto body = [=](const Tensor& input) -> Tensor {
    const InterpolateMode mode = options.mode;
    const bool is_linear = mode == InterpolateMode::linear || mode == InterpolateMode::bilinear;
    check(input, options, is_linear);
    const bool align_corners = options.align_corners.value_or(false);
    const int64_t spatial = input.dim() - 2;
    const auto resize = [&](const Tensor& x, int64_t dim, int64_t place) {
      const Axis axis = axis_of(input, spatial - 1 - place, options);
      if (!is_linear) return nearest(x, dim, axis, mode == InterpolateMode::nearest_exact);
      if (axis.output == axis.input) return x.clone(MemoryFormat::contiguous);
      return (x.dtype() == uint8 ? linear_bytes : linear_floats)(x, dim, axis, align_corners);
    };
    // Results and gradients are rounded to 16 bits once, not after each dim.
    const Tensor wide = input.to(detail::widened(input.dtype()));
    return detail::resize_last_dims(wide, spatial, resize).to(input.dtype());
  };
  return detail::composed<"interpolate">(body, tensor);
}

void detail::register_interpolate_ops() { OpFamily("layers").add_composites({op}); }

}  // namespace retape
