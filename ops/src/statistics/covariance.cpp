#include "composition.h"
#include "families.h"
#include "retape/ops/check_values.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"

namespace retape {
namespace {

void check_observations(const char* op, const Tensor& x) {
  RETAPE_CHECK(x.dim() <= 2, ShapeError, "{}: expected at most two dims, got shape {}", op,
               x.shape());
  RETAPE_CHECK(x.dtype() != bool_, DTypeError, "{}: it is not defined for bool", op);
}

Tensor observation_weights(const char* name, const Tensor& weights, const Tensor& rows) {
  RETAPE_CHECK(weights.dim() <= 1 && weights.numel() == rows.size(1), ShapeError,
               "cov: {} must have one element for each of {} observations, got shape {}", name,
               rows.size(1), weights.shape());
  detail::check_values(weights >= 0, "cov: fweights and aweights cannot be negative or NaN");
  return weights.flatten().to(to_real(rows.dtype()));
}

DType covariance_dtype(const Tensor& x, const Tensor& aweights) {
  const DType dtype = aweights.defined() ? promote_types(x.dtype(), aweights.dtype()) : x.dtype();
  return is_inexact(dtype) ? dtype : get_default_dtype();
}

Tensor covariance(const Tensor& x, const Tensor& fweights, const Tensor& aweights,
                  double correction) {
  check_observations("cov", x);
  RETAPE_CHECK(!fweights.defined() || is_integer(fweights.dtype()), DTypeError,
               "cov: fweights must be integers, got {}", fweights.dtype());
  RETAPE_CHECK(!aweights.defined() || aweights.is_floating_point(), DTypeError,
               "cov: aweights must be floating-point, got {}", aweights.dtype());
  const DType dtype = covariance_dtype(x, aweights);
  const bool is_weighted = fweights.defined() || aweights.defined();
  // Uneven weights cancel in the divisor and in their gradient, which takes double precision.
  const Tensor given = (x.dim() < 2 ? x.reshape({1, x.numel()}) : x)
                           .to(promote_types(dtype, is_weighted ? float64 : float32));
  // Measured from the first observation, a large offset costs no digits.
  const Tensor rows = given - given.detach().slice(1, 0, 1);
  if (!is_weighted) {
    const Tensor centred = rows - rows.mean(1, {.keepdim = true});
    const double divisor = static_cast<double>(rows.size(1)) - correction;
    return (centred.mm(centred.t().conj()) / (divisor < 0 ? 0 : divisor)).squeeze().to(dtype);
  }

  const Tensor one = rows.new_ones(1, {.dtype = to_real(rows.dtype())});
  const Tensor counts = fweights.defined() ? observation_weights("fweights", fweights, rows) : one;
  const Tensor trust = aweights.defined() ? observation_weights("aweights", aweights, rows) : one;
  const Tensor weights = counts * trust;
  const Tensor total = weights.sum();
  if (rows.size(1) > 0) detail::check_values(total != 0, "cov: the weights add up to zero");
  const Tensor shares = weights / total;
  const Tensor centred = rows - (rows * shares).sum(1, {.keepdim = true});
  const Tensor divisor =
      total - correction * (aweights.defined() ? (shares * trust).sum() : one.sum());
  return (centred.mm((centred * weights).t().conj()) / divisor.clamp_min(0)).squeeze().to(dtype);
}

/// What rounding put beyond 1 is taken off as a constant, so that the gradient stays.
Tensor within_one(const Tensor& x) {
  const Tensor rounded = x.detach();
  return x - (rounded - rounded.clamp(-1, 1));
}

}  // namespace

Tensor cov(const Tensor& x, const CovOptions& options) {
  const auto body = [correction = options.correction](const Tensor& a, const Tensor& fweights,
                                                      const Tensor& aweights) {
    return covariance(a, fweights, aweights, correction);
  };
  return detail::composed<"cov">(body, x, options.fweights, options.aweights);
}

Tensor corrcoef(const Tensor& x) {
  check_observations("corrcoef", x);
  const DType dtype = covariance_dtype(x, {});
  const Tensor c = cov(x.to(detail::widened(dtype)));
  if (c.dim() == 0) return (c / c).to(dtype);
  const Tensor spreads = c.diagonal().real().sqrt();
  const Tensor r = c / spreads.unsqueeze(1) / spreads;
  return (r.is_complex() ? complex(within_one(r.real()), within_one(r.imag())) : within_one(r))
      .to(dtype);
}

void detail::register_covariance_ops() {
  OpFamily("reduction").add_composites({"cov", "corrcoef"});
}

}  // namespace retape
