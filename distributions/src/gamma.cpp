#include "retape/distributions/gamma.h"

#include <tuple>

#include "parameters.h"

namespace retape::distributions {

Gamma::Gamma(const Operand& concentration, const Operand& rate, const ValidateOptions& options)
    : Reparameterized("Gamma", options.validate_args) {
  std::tie(concentration_, rate_) = detail::as_batch(name(), *concentration, *rate);
  set_shapes(rate_.shape());
  if (!validate_args()) return;
  detail::require_positive(name(), "concentration", concentration_);
  detail::require_positive(name(), "rate", rate_);
}

Gamma Gamma::expand(const Shape& batch_shape) const {
  Gamma expanded = *this;
  expanded.expand_batch(batch_shape);
  expanded.concentration_ = concentration_.expand(batch_shape);
  expanded.rate_ = rate_.expand(batch_shape);
  return expanded;
}

Tensor Gamma::rsample(const Shape& sample_shape, const GeneratorOptions& options) const {
  const Tensor x =
      detail::standard_gamma(concentration_.expand(extended(sample_shape)), options) / rate_;
  // At zero the density may be infinite.
  return detail::moved_to(x, x.detach().clamp_min(detail::least_normal(x.dtype())));
}

Tensor Gamma::log_prob(const Tensor& value) const {
  check_value("log_prob", value);
  if (validate_args()) detail::require(name(), "a value must be at least 0", value >= 0, value);
  return xlogy(concentration_ - 1, value) - rate_ * value +
         (xlogy(concentration_, rate_) - concentration_.lgamma());
}

Tensor Gamma::entropy() const {
  return concentration_ - rate_.log() + concentration_.lgamma() +
         (1 - concentration_) * concentration_.digamma();
}

Tensor Gamma::mean() const { return concentration_ / rate_; }
Tensor Gamma::mode() const { return ((concentration_ - 1) / rate_).clamp_min(0); }
Tensor Gamma::variance() const { return mean() / rate_; }

}  // namespace retape::distributions
