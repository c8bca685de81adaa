#pragma once

#include "retape/distributions/distribution.h"

namespace retape::distributions {

/// The density is proportional to x^(concentration - 1) exp(-rate x), for x above zero. Its
/// `rsample` is differentiable once in the concentration.
class RETAPE_API Gamma : public Reparameterized {
 public:
  Gamma(const Operand& concentration, const Operand& rate, const ValidateOptions& options = {});

  const Tensor& concentration() const { return concentration_; }
  const Tensor& rate() const { return rate_; }
  Gamma expand(const Shape& batch_shape) const;

  Tensor rsample(const Shape& sample_shape = {}, const GeneratorOptions& = {}) const override;
  Tensor log_prob(const Tensor& value) const override;
  Tensor entropy() const override;

  Tensor mean() const override;
  Tensor mode() const override;
  Tensor variance() const override;

 private:
  Tensor concentration_;
  Tensor rate_;
};

}  // namespace retape::distributions
