#pragma once

#include "retape/distributions/distribution.h"

namespace retape::distributions {

/// The density is proportional to exp(-|x - loc| / scale).
class RETAPE_API Laplace : public Reparameterized {
 public:
  Laplace(const Operand& loc, const Operand& scale, const ValidateOptions& options = {});

  const Tensor& loc() const { return loc_; }
  const Tensor& scale() const { return scale_; }
  Laplace expand(const Shape& batch_shape) const;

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
  Tensor standardized(const char* method, const Tensor& value) const;

  Tensor loc_;
  Tensor scale_;
};

}  // namespace retape::distributions
