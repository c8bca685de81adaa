#include "retape/distributions/poisson.h"

#include "parameters.h"

namespace retape::distributions {

Poisson::Poisson(const Operand& rate, const ValidateOptions& options)
    : Distribution("Poisson", options.validate_args), rate_(detail::as_floats(name(), *rate)) {
  set_shapes(rate_.shape());
  if (validate_args()) detail::require(name(), "rate must be at least 0", rate_ >= 0, rate_);
}

Poisson Poisson::expand(const Shape& batch_shape) const {
  Poisson expanded = *this;
  expanded.expand_batch(batch_shape);
  expanded.rate_ = rate_.expand(batch_shape);
  return expanded;
}

Tensor Poisson::draw(const Shape& sample_shape, const GeneratorOptions& options) const {
  return poisson(rate_.expand(extended(sample_shape)), options);
}

Tensor Poisson::log_prob(const Tensor& value) const {
  check_value("log_prob", value);
  const Tensor count = value.to(float64);
  if (validate_args()) {
    detail::require(name(), "a value must be a whole number of at least 0",
                    (count >= 0) & (count.frac() == 0), value);
  }
  // The terms nearly cancel at large rates, which takes float64.
  const Tensor rate = rate_.to(float64);
  return (xlogy(count, rate) - rate - (count + 1).lgamma()).to(result_type(rate_, value));
}

Tensor Poisson::entropy() const { lacks("entropy"); }
Tensor Poisson::mean() const { return rate_; }
Tensor Poisson::mode() const { return rate_.floor(); }
Tensor Poisson::variance() const { return rate_; }

}  // namespace retape::distributions
