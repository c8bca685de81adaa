#include "retape/distributions/uniform.h"

#include <cmath>
#include <tuple>

#include "parameters.h"

namespace retape::distributions {

Uniform::Uniform(const Operand& low, const Operand& high, const ValidateOptions& options)
    : Reparameterized("Uniform", options.validate_args) {
  std::tie(low_, high_) = detail::as_batch(name(), *low, *high);
  set_shapes(low_.shape());
  if (validate_args()) detail::require(name(), "low must be below high", low_ < high_, low_);
}

Uniform Uniform::expand(const Shape& batch_shape) const {
  Uniform expanded = *this;
  expanded.expand_batch(batch_shape);
  expanded.low_ = low_.expand(batch_shape);
  expanded.high_ = high_.expand(batch_shape);
  return expanded;
}

Tensor Uniform::rsample(const Shape& sample_shape, const GeneratorOptions& options) const {
  const Tensor x =
      icdf(rand(extended(sample_shape), {options.generator, low_.dtype(), low_.device()}));
  // Rounding may reach `high`, which is excluded.
  return detail::moved_to(
      x, x.detach().minimum(detail::just_below(high_.detach()).maximum(low_.detach())));
}

void Uniform::check_support(const char* method, const Tensor& value) const {
  check_value(method, value);
  if (!validate_args()) return;
  detail::require(name(), "a value must lie between low and high",
                  (low_ <= value) & (value <= high_), value);
}

Tensor Uniform::log_prob(const Tensor& value) const {
  check_support("log_prob", value);
  const Tensor inside = (low_ <= value) & (value < high_);
  return inside.to(low_.dtype()).log() - entropy();
}

Tensor Uniform::entropy() const { return width().log(); }

Tensor Uniform::cdf(const Tensor& value) const {
  check_support("cdf", value);
  return ((value - low_) / width()).clamp(0, 1);
}

Tensor Uniform::icdf(const Tensor& value) const {
  check_value("icdf", value);
  return low_ + value * width();
}

Tensor Uniform::mean() const { return low_ / 2 + high_ / 2; }
Tensor Uniform::mode() const { return low_.new_full(batch_shape(), detail::not_a_number); }
Tensor Uniform::variance() const { return width().square() / 12; }
Tensor Uniform::stddev() const { return width() / std::sqrt(12.0); }

}  // namespace retape::distributions
