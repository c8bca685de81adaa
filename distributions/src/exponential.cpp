#include "retape/distributions/exponential.h"

#include "parameters.h"

namespace retape::distributions {

Exponential::Exponential(const Operand& rate, const ValidateOptions& options)
    : Reparameterized("Exponential", options.validate_args),
      rate_(detail::as_floats(name(), *rate)) {
  set_shapes(rate_.shape());
  if (validate_args()) detail::require_positive(name(), "rate", rate_);
}

Exponential Exponential::expand(const Shape& batch_shape) const {
  Exponential expanded = *this;
  expanded.expand_batch(batch_shape);
  expanded.rate_ = rate_.expand(batch_shape);
  return expanded;
}

Tensor Exponential::rsample(const Shape& sample_shape, const GeneratorOptions& options) const {
  return detail::exponential_noise(rate_, extended(sample_shape), options) / rate_;
}

void Exponential::check_support(const char* method, const Tensor& value) const {
  check_value(method, value);
  if (validate_args()) detail::require(name(), "a value must be at least 0", value >= 0, value);
}

Tensor Exponential::log_prob(const Tensor& value) const {
  check_support("log_prob", value);
  return rate_.log() - rate_ * value;
}

Tensor Exponential::entropy() const { return 1 - rate_.log(); }

Tensor Exponential::cdf(const Tensor& value) const {
  check_support("cdf", value);
  return -(-rate_ * value).expm1();
}

Tensor Exponential::icdf(const Tensor& value) const {
  check_value("icdf", value);
  return (-value).log1p() / -rate_;
}

Tensor Exponential::mean() const { return rate_.reciprocal(); }
Tensor Exponential::mode() const { return rate_.new_zeros(batch_shape()); }
Tensor Exponential::variance() const { return mean().square(); }
Tensor Exponential::stddev() const { return mean(); }

}  // namespace retape::distributions
