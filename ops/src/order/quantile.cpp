// How the elements are distributed: quantiles and histograms.

#include <cmath>

#include "composition.h"
#include "families.h"
#include "reduction/fold.h"
#include "retape/ops/check_values.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"

namespace retape {
namespace {

/// The checked shares, as a float64 vector.
Tensor quantile_shares(const Tensor& x, const Tensor& q) {
  if (q.impl().is_number) {
    RETAPE_CHECK(!q.is_complex(), DTypeError, "quantile: q cannot be complex");
    const auto share = q.item<double>();
    RETAPE_CHECK(share >= 0 && share <= 1, ValueError, "quantile: q must be from 0 to 1, got {}",
                 share);
    return x.new_full(1, share, {.dtype = float64});
  }
  RETAPE_CHECK(q.dtype() == x.dtype(), DTypeError,
               "quantile: the tensor is {}, but q is {}; convert it with to()", x.dtype(),
               q.dtype());
  RETAPE_CHECK(q.dim() <= 1, ShapeError, "quantile: q must have at most one dim, got shape {}",
               q.shape());
  detail::check_values((q >= 0) & (q <= 1), "quantile: q must be from 0 to 1");
  return q.flatten().to(float64);
}

/// The quantiles of each row, along the last dim.
Tensor quantiles_of_rows(const Tensor& rows, const Tensor& shares, QuantileInterpolation how) {
  const Tensor order = rows.argsort();
  const auto ranked = [&](const Tensor& ranks) {
    return rows.gather(-1, order.gather(-1, ranks.to(int64)));
  };
  const int64_t last = rows.size(-1) - 1;
  // A NaN is sorted to the end, and is every quantile of its row.
  const Tensor ranks = where(rows.gather(-1, order.slice(-1, last)).isnan(), last, shares * last);
  if (how == QuantileInterpolation::lower) return ranked(ranks.floor());
  if (how == QuantileInterpolation::higher) return ranked(ranks.ceil());
  if (how == QuantileInterpolation::nearest) return ranked(ranks.round());

  const Tensor below = ranked(ranks.floor());
  const Tensor above = ranked(ranks.ceil());
  const Tensor weight = how == QuantileInterpolation::midpoint ? full_like(below, 0.5)
                                                               : ranks.frac().to(rows.dtype());
  // lerp goes by the difference, which an infinity or an overflow would spoil.
  const Tensor part = where(weight == 0, 0.5, weight);
  return where((above - below).isfinite(), below.lerp(above, weight),
               below * (1 - part) + above * part);
}

/// The bin of each element between two 0-d bounds, or `bins` for one outside them.
Tensor bins_between(const Tensor& x, const Tensor& low, const Tensor& high, int64_t bins) {
  // A power of two keeps the products in range, and changes no rounding that matters.
  const Tensor unit = where(((high - low) * bins).isfinite(), ones_like(low), 0x1p-70);
  const Tensor width = high * unit - low * unit;
  const Tensor places = (x * unit).sub_(low * unit).mul_(bins).div_(width);
  // Without a width the quotient is NaN, and the elements go to the middle.
  places.nan_to_num_({.nan = static_cast<double>(bins) / 2}).clamp_max_(bins - 1);
  return where((x >= low) & (x <= high), places, bins).to(int64);
}

}  // namespace

Tensor Tensor::quantile(const Operand& q, std::optional<int64_t> dim,
                        const QuantileOptions& options) const {
  const auto body = [=](const Tensor& x, const Tensor& shares) -> Tensor {
    RETAPE_CHECK(x.dtype() == float32 || x.dtype() == float64, DTypeError,
                 "quantile: expected float32 or float64, got {}", x.dtype());
    const detail::Reduced reduced("quantile", x.shape(), dim ? Dims(*dim) : Dims(),
                                  options.keepdim);
    RETAPE_CHECK(x.numel() > 0, ShapeError,
                 "quantile: a tensor of shape {} has no element to choose", x.shape());
    const Tensor rows = dim && x.dim() > 0 ? x.movedim(*dim, -1).contiguous() : x.flatten();
    const Tensor found = quantiles_of_rows(rows, quantile_shares(x, shares), options.interpolation);
    Shape shape = reduced.result_shape();
    if (shares.dim() > 0) shape.insert(0, shares.size(0));
    return found.movedim(-1, 0).contiguous().view(shape);
  };
  return detail::composed<"quantile">(body, *this, *q);
}

Tensor Tensor::histc(int64_t bins, double min, double max) const {
  RETAPE_CHECK(is_floating_point(), DTypeError,
               "histc: it is not defined for {}; use bincount, or convert the tensor with to()",
               dtype());
  RETAPE_CHECK(bins > 0 && bins < (int64_t{1} << 53), ValueError,
               "histc: bins must be positive and below 2^53, got {}", bins);
  RETAPE_CHECK(std::isfinite(min) && std::isfinite(max) && min <= max, ValueError,
               "histc: the range must be finite and rising, got {} to {}", min, max);
  const Tensor counts = new_zeros(bins + 1, {.dtype = int64});
  if (numel() > 0) {
    // float32 cannot tell more than 2^24 bins apart.
    const Tensor x = detach().flatten().to(bins > (1 << 24) ? float64 : detail::widened(dtype()));
    const Tensor low = min == max ? x.amin() : x.new_full({}, min);
    const Tensor high = min == max ? x.amax() : x.new_full({}, max);
    if (min == max) {
      detail::check_values(low.isfinite() & high.isfinite(),
                           "histc: the range of the elements is not finite; give min and max");
    }
    counts.scatter_(0, bins_between(x, low, high, bins), 1, {.reduce = ScatterReduce::add});
  }
  return counts.slice(0, 0, bins).to(dtype());
}

void detail::register_quantile_ops() { OpFamily("order").add_composites({"quantile", "histc"}); }

}  // namespace retape
