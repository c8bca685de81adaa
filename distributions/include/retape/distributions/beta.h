#pragma once

#include "retape/distributions/dirichlet.h"

namespace retape::distributions {

/// The density is proportional to x^(concentration1 - 1) (1 - x)^(concentration0 - 1), between 0
/// and 1. Its `rsample` is differentiable once.
class RETAPE_API Beta : public Reparameterized {
 public:
  Beta(const Operand& concentration1, const Operand& concentration0,
       const ValidateOptions& options = {});

  Tensor concentration1() const;
  Tensor concentration0() const;
  /// The distribution of the pair (x, 1 - x).
  const Dirichlet& as_dirichlet() const { return shares_; }
  Beta expand(const Shape& batch_shape) const;

  Tensor rsample(const Shape& sample_shape = {}, const GeneratorOptions& = {}) const override;
  Tensor log_prob(const Tensor& value) const override;
  Tensor entropy() const override;

  Tensor mean() const override;
  Tensor mode() const override;
  Tensor variance() const override;

 private:
  Dirichlet shares_;
};

}  // namespace retape::distributions
