#pragma once

#include "retape/distributions/distribution.h"

namespace retape::distributions {

/// A count whose mean is `rate`, in the dtype of that.
class RETAPE_API Poisson : public Distribution {
 public:
  explicit Poisson(const Operand& rate, const ValidateOptions& options = {});

  const Tensor& rate() const { return rate_; }
  Poisson expand(const Shape& batch_shape) const;

  Tensor log_prob(const Tensor& value) const override;
  /// It has no closed form, so this throws.
  Tensor entropy() const override;

  Tensor mean() const override;
  Tensor mode() const override;
  Tensor variance() const override;

 private:
  Tensor draw(const Shape& sample_shape, const GeneratorOptions& options) const override;

  Tensor rate_;
};

}  // namespace retape::distributions
