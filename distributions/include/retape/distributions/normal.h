#pragma once

#include "retape/distributions/distribution.h"

namespace retape::distributions {

/// The Gaussian with mean `loc` and standard deviation `scale`, which broadcast to the batch shape.
class RETAPE_API Normal : public Reparameterized {
 public:
  Normal(const Operand& loc, const Operand& scale, const ValidateOptions& options = {});

  const Tensor& loc() const { return loc_; }
  const Tensor& scale() const { return scale_; }
  Normal expand(const Shape& batch_shape) const;

  Tensor rsample(const Shape& sample_shape = {}, const GeneratorOptions& = {}) const override;
  Tensor log_prob(const Tensor& value) const override;
  Tensor entropy() const override;
  Tensor cdf(const Tensor& value) const override;
  Tensor icdf(const Tensor& value) const override;

  Tensor mean() const override { return loc_; }
  Tensor mode() const override { return loc_; }
  Tensor variance() const override { return scale_.square(); }
  Tensor stddev() const override { return scale_; }

 private:
  Tensor standardized(const char* method, const Tensor& value) const;

  Tensor loc_;
  Tensor scale_;
};

}  // namespace retape::distributions
