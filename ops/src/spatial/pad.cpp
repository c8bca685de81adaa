#include <algorithm>

#include "composition.h"
#include "families.h"
#include "retape/ops/attributes.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"
#include "spatial/spatial.h"

namespace retape {
namespace {

/// What goes before and after one dim.
struct Margins {
  Margins(const Shape& sizes, int64_t place)
      : before(sizes[2 * place]), after(sizes[2 * place + 1]) {}

  /// `x` without what negative margins take away.
  Tensor crop(const Tensor& x, int64_t dim) const {
    const int64_t first = std::max<int64_t>(-before, 0);
    const int64_t kept = x.size(dim) - first + std::min<int64_t>(after, 0);
    RETAPE_CHECK(kept >= 0, ShapeError, "pad: sizes {} and {} crop more than a dim's {} elements",
                 before, after, x.size(dim));
    return kept == x.size(dim) ? x : x.narrow(dim, first, kept);
  }

  int64_t before;
  int64_t after;
};

Shape negated(Shape sizes) {
  for (int64_t& size : sizes) size = -size;
  return sizes;
}

/// `x` without what the negative ones of `sizes` take away.
Tensor cropped(Tensor x, const Shape& sizes) {
  for (int64_t place = 0; place < sizes.size() / 2; ++place) {
    x = Margins(sizes, place).crop(x, -1 - place);
  }
  return x;
}

struct ConstantPad {
  static constexpr const char* name = "pad";
  static constexpr Batching batching = Batching::stacked;
  Shape sizes;
  Scalar value;

  Tensor forward(const Tensor& x) const {
    value.check_fits(name, x.dtype());
    const Tensor kept = cropped(x, sizes);
    Shape shape = x.shape();
    for (int64_t i = 0; i < sizes.size(); ++i) shape[x.dim() - 1 - i / 2] += sizes[i];
    detail::checked_numel(name, shape);
    Tensor result = detail::make_in(detail::format_of(x), shape, x.dtype(), x.device());
    if (result.numel() > kept.numel()) result.fill_(value);
    cropped(result, negated(sizes)).copy_(kept);
    return result;
  }
  TensorList backward(const Context& c) const {
    if (sizes.empty() || std::ranges::min(sizes) >= 0) return cropped(c.grad(), negated(sizes));
    return call(ConstantPad{negated(sizes), 0}, c.grad());
  }
  TensorList tangent(const TangentContext& t) const { return call(ConstantPad{sizes, 0}, t.of()); }
  void attributes(AttributeVisitor& a) const {
    a("sizes", sizes);
    a("value", value);
  }
};

Tensor positions(const Tensor& x, int64_t first, int64_t end) {
  return arange(first, end, 1, {.dtype = int64, .device = x.device()});
}

/// Positions beyond either end come back to the nearest, or are mirrored in it.
Tensor extend(const Tensor& x, int64_t dim, Margins margins, bool reflect) {
  const auto [before, after] = margins;
  const int64_t length = x.size(dim);
  RETAPE_CHECK(
      !reflect || std::max(before, after) < length, ShapeError,
      "pad: a reflection must be shorter than its dim, got sizes {} and {} for {} elements", before,
      after, length);
  RETAPE_CHECK(before + length + after > 0, ShapeError,
               "pad: sizes {} and {} leave nothing of a dim's {} elements", before, after, length);
  const Tensor at = positions(x, -before, length + after);
  const int64_t last = length - 1;
  return x.index_select(dim, reflect ? last - (last - at.abs()).abs() : at.clamp(0, last));
}

Tensor wrap(const Tensor& x, int64_t dim, Margins margins) {
  const Tensor kept = margins.crop(x, dim);
  const int64_t length = kept.size(dim);
  const int64_t before = std::max<int64_t>(margins.before, 0);
  const int64_t after = std::max<int64_t>(margins.after, 0);
  RETAPE_CHECK(
      std::max(before, after) <= length, ShapeError,
      "pad: circular padding wraps around at most once, got sizes {} and {} for {} elements",
      margins.before, margins.after, x.size(dim));
  return cat({kept.narrow(dim, length - before, before), kept, kept.narrow(dim, 0, after)}, dim);
}

}  // namespace

Tensor pad(const Tensor& tensor, const Shape& sizes, const PadOptions& options) {
  const auto body = [=](const Tensor& input) -> Tensor {
    const int64_t count = sizes.size() / 2;
    RETAPE_CHECK(sizes.size() % 2 == 0 && count <= input.dim(), ShapeError,
                 "pad: expected a pair of sizes for each of up to {} dims, got {}", input.dim(),
                 sizes);
    constexpr int64_t largest = int64_t{1} << 48;
    for (const int64_t size : sizes) {
      RETAPE_CHECK(size > -largest && size < largest, ValueError,
                   "pad: sizes must lie between -2^48 and 2^48, got {}", sizes);
    }
    if (options.mode == PadMode::constant) return call(ConstantPad{sizes, options.value}, input);

    RETAPE_CHECK(options.value.equals(0), ValueError, "pad: only the constant mode takes a value");
    const int64_t leading = input.dim() - count;
    RETAPE_CHECK(count >= 1 && count <= 3 && (leading == 1 || leading == 2), ShapeError,
                 "pad: this mode takes sizes for 1 to 3 dims that follow the channels, with or "
                 "without a batch; got sizes {} for shape {}",
                 sizes, input.shape());
    const bool wraps = options.mode == PadMode::circular;
    RETAPE_CHECK(wraps || input.dtype() != bool_, DTypeError,
                 "pad: this mode takes numbers, got bool");
    RETAPE_CHECK(wraps || detail::has_samples_of(input, count + 1), ShapeError,
                 "pad: in this mode only the batch can be empty, got shape {}", input.shape());
    const auto resize = [&](const Tensor& x, int64_t dim, int64_t place) {
      const Margins margins(sizes, place);
      return wraps ? wrap(x, dim, margins)
                   : extend(x, dim, margins, options.mode == PadMode::reflect);
    };
    // The gradient is rounded to 16 bits once, not after each dim.
    const Tensor wide = input.requires_grad() ? input.to(detail::widened(input.dtype())) : input;
    return detail::resize_last_dims(wraps ? wide.contiguous() : wide, count, resize)
        .to(input.dtype());
  };
  return detail::composed<"pad">(body, tensor);
}

void detail::register_pad_ops() { OpFamily("layers").add<ConstantPad>(); }

}  // namespace retape
