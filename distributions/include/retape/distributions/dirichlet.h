#pragma once

#include "retape/distributions/distribution.h"

namespace retape::distributions {

/// Over vectors of shares that sum to 1, as long as the last dim of `concentration`. Its `rsample`
/// is differentiable once.
class RETAPE_API Dirichlet : public Reparameterized {
 public:
  explicit Dirichlet(const Tensor& concentration, const ValidateOptions& options = {});

  const Tensor& concentration() const { return concentration_; }
  Dirichlet expand(const Shape& batch_shape) const;

  Tensor rsample(const Shape& sample_shape = {}, const GeneratorOptions& = {}) const override;
  Tensor log_prob(const Tensor& value) const override;
  Tensor entropy() const override;

  Tensor mean() const override;
  /// If every concentration is below 1, all corners are modes, and this is the first.
  Tensor mode() const override;
  Tensor variance() const override;

 private:
  Tensor concentration_;
};

}  // namespace retape::distributions
