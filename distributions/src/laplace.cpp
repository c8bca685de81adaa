#include "retape/distributions/laplace.h"

#include <numbers>
#include <tuple>

#include "parameters.h"

namespace retape::distributions {

Laplace::Laplace(const Operand& loc, const Operand& scale, const ValidateOptions& options)
    : Reparameterized("Laplace", options.validate_args) {
  std::tie(loc_, scale_) = detail::as_batch(name(), *loc, *scale);
  set_shapes(loc_.shape());
  if (!validate_args()) return;
  detail::require_number(name(), "loc", loc_);
  detail::require_positive(name(), "scale", scale_);
}

Laplace Laplace::expand(const Shape& batch_shape) const {
  Laplace expanded = *this;
  expanded.expand_batch(batch_shape);
  expanded.loc_ = loc_.expand(batch_shape);
  expanded.scale_ = scale_.expand(batch_shape);
  return expanded;
}

Tensor Laplace::rsample(const Shape& sample_shape, const GeneratorOptions& options) const {
  const Tensor pairs =
      detail::exponential_noise(loc_, detail::joined(2, extended(sample_shape)), options);
  return loc_.addcmul(pairs.select(0, 0) - pairs.select(0, 1), scale_);
}

Tensor Laplace::standardized(const char* method, const Tensor& value) const {
  check_value(method, value);
  if (validate_args()) detail::require_number(name(), "a value", value);
  return (value - loc_) / scale_;
}

Tensor Laplace::log_prob(const Tensor& value) const {
  return -(2 * scale_).log() - standardized("log_prob", value).abs();
}

Tensor Laplace::entropy() const { return 1 + (2 * scale_).log(); }

// These two choose a side with `where`, since abs would give the median a slope of zero.
Tensor Laplace::cdf(const Tensor& value) const {
  const Tensor z = standardized("cdf", value);
  const Tensor is_left = z < 0;
  const Tensor tail = 0.5 * where(is_left, z, -z).exp();
  return where(is_left, tail, 1 - tail);
}

Tensor Laplace::icdf(const Tensor& value) const {
  check_value("icdf", value);
  const Tensor is_left = value < 0.5;
  const Tensor z = (2 * where(is_left, value, 1 - value)).log();
  return loc_ + scale_ * where(is_left, z, -z);
}

Tensor Laplace::mean() const { return loc_; }
Tensor Laplace::mode() const { return loc_; }
Tensor Laplace::variance() const { return 2 * scale_.square(); }
Tensor Laplace::stddev() const { return std::numbers::sqrt2 * scale_; }

}  // namespace retape::distributions
