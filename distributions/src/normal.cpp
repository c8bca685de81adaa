#include "retape/distributions/normal.h"

#include <numbers>
#include <tuple>

#include "parameters.h"

namespace retape::distributions {

using std::numbers::sqrt2;

Normal::Normal(const Operand& loc, const Operand& scale, const ValidateOptions& options)
    : Reparameterized("Normal", options.validate_args) {
  std::tie(loc_, scale_) = detail::as_batch(name(), *loc, *scale);
  set_shapes(loc_.shape());
  if (!validate_args()) return;
  detail::require_number(name(), "loc", loc_);
  detail::require_positive(name(), "scale", scale_);
}

Normal Normal::expand(const Shape& batch_shape) const {
  Normal expanded = *this;
  expanded.expand_batch(batch_shape);
  expanded.loc_ = loc_.expand(batch_shape);
  expanded.scale_ = scale_.expand(batch_shape);
  return expanded;
}

Tensor Normal::rsample(const Shape& sample_shape, const GeneratorOptions& options) const {
  const Tensor noise =
      randn(extended(sample_shape), {options.generator, loc_.dtype(), loc_.device()});
  return loc_.addcmul(noise, scale_);
}

Tensor Normal::standardized(const char* method, const Tensor& value) const {
  check_value(method, value);
  if (validate_args()) detail::require_number(name(), "a value", value);
  return (value - loc_) / scale_;
}

Tensor Normal::log_prob(const Tensor& value) const {
  return -0.5 * standardized("log_prob", value).square() - (scale_.log() + detail::log_sqrt_two_pi);
}

Tensor Normal::entropy() const { return scale_.log() + (0.5 + detail::log_sqrt_two_pi); }

// Far below the mean 1 + erf would cancel to zero, where erfc keeps its digits.
Tensor Normal::cdf(const Tensor& value) const {
  return 0.5 * (standardized("cdf", value) / -sqrt2).erfc();
}

Tensor Normal::icdf(const Tensor& value) const {
  check_value("icdf", value);
  const Tensor p = detail::as_floats(name(), value);
  return loc_ + scale_ * special::ndtri(p.to(detail::widened(p.dtype()))).to(p.dtype());
}

}  // namespace retape::distributions
