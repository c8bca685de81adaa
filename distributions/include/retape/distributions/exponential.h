#pragma once

#include "retape/distributions/distribution.h"

namespace retape::distributions {

/// The time until the first of events that come at a steady `rate`.
class RETAPE_API Exponential : public Reparameterized {
 public:
  explicit Exponential(const Operand& rate, const ValidateOptions& options = {});

  const Tensor& rate() const { return rate_; }
  Exponential expand(const Shape& batch_shape) const;

  Tensor rsample(const Shape& sample_shape = {}, const GeneratorOptions& = {}) const override;
  Tensor log_prob(const Tensor& value) const override;
  Tensor entropy() const override;
  Tensor cdf(const Tensor& value) const override;
  Tensor icdf(const Tensor& value) const override;

  Tensor mean() const override;
  Tensor mode() const override;
  Tensor variance() const override;
  Tensor stddev() const override;

 private:
  void check_support(const char* method, const Tensor& value) const;

  Tensor rate_;
};

}  // namespace retape::distributions
