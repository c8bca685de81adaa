#pragma once

#include "retape/distributions/distribution.h"

namespace retape::distributions {

/// Even from `low` up to but not including `high`, which broadcast to the batch shape.
class RETAPE_API Uniform : public Reparameterized {
 public:
  Uniform(const Operand& low, const Operand& high, const ValidateOptions& options = {});

  const Tensor& low() const { return low_; }
  const Tensor& high() const { return high_; }
  Uniform expand(const Shape& batch_shape) const;

  Tensor rsample(const Shape& sample_shape = {}, const GeneratorOptions& = {}) const override;
  Tensor log_prob(const Tensor& value) const override;
  Tensor entropy() const override;
  Tensor cdf(const Tensor& value) const override;
  Tensor icdf(const Tensor& value) const override;

  Tensor mean() const override;
  /// NaN, since every point of the support is a mode.
  Tensor mode() const override;
  Tensor variance() const override;
  Tensor stddev() const override;

 private:
  Tensor width() const { return high_.sub(low_); }
  void check_support(const char* method, const Tensor& value) const;

  Tensor low_;
  Tensor high_;
};

}  // namespace retape::distributions
