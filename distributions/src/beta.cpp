#include "retape/distributions/beta.h"

#include "parameters.h"
#include "shares.h"

namespace retape::distributions {
namespace {

Tensor paired_concentrations(const Tensor& concentration1, const Tensor& concentration0,
                             bool validate_args) {
  const auto [ones, zeros] = detail::as_batch("Beta", concentration1, concentration0);
  if (validate_args) {
    detail::require_positive("Beta", "concentration1", ones);
    detail::require_positive("Beta", "concentration0", zeros);
  }
  return stack({ones, zeros}, -1);
}

}  // namespace

Beta::Beta(const Operand& concentration1, const Operand& concentration0,
           const ValidateOptions& options)
    : Reparameterized("Beta", options.validate_args),
      shares_(paired_concentrations(*concentration1, *concentration0, options.validate_args),
              {.validate_args = false}) {
  set_shapes(shares_.batch_shape());
}

Tensor Beta::concentration1() const { return shares_.concentration().select(-1, 0); }
Tensor Beta::concentration0() const { return shares_.concentration().select(-1, 1); }

Beta Beta::expand(const Shape& batch_shape) const {
  Beta expanded = *this;
  expanded.expand_batch(batch_shape);
  expanded.shares_ = shares_.expand(batch_shape);
  return expanded;
}

Tensor Beta::rsample(const Shape& sample_shape, const GeneratorOptions& options) const {
  return shares_.rsample(sample_shape, options).select(-1, 0).contiguous();
}

Tensor Beta::log_prob(const Tensor& value) const {
  check_value("log_prob", value);
  if (validate_args()) {
    detail::require(name(), "a value must lie between 0 and 1", (value >= 0) & (value <= 1), value);
  }
  return xlogy(concentration1() - 1, value) + special::xlog1py(concentration0() - 1, -value) -
         detail::log_beta(shares_.concentration());
}

Tensor Beta::entropy() const { return shares_.entropy(); }
Tensor Beta::mean() const { return shares_.mean().select(-1, 0); }
Tensor Beta::mode() const { return shares_.mode().select(-1, 0); }

Tensor Beta::variance() const {
  const Tensor means = shares_.mean();
  return means.select(-1, 0) * means.select(-1, 1) / (shares_.concentration().sum(-1) + 1);
}

}  // namespace retape::distributions
