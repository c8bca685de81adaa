#pragma once

#include "retape/distributions/distribution.h"
#include "retape/distributions/kl.h"

namespace retape::distributions {

/// Give one of the three matrices. Its leading dims broadcast with those of `loc`.
struct MultivariateNormalOptions {
  Tensor covariance_matrix = {};
  Tensor precision_matrix = {};  ///< the inverse of the covariance
  Tensor scale_tril = {};        ///< its Cholesky factor, which saves the factorisation
  bool validate_args = true;
};

/// A Gaussian over vectors as long as the last dim of `loc`.
class RETAPE_API MultivariateNormal : public Reparameterized {
 public:
  MultivariateNormal(const Tensor& loc, const MultivariateNormalOptions& options);

  const Tensor& loc() const { return loc_; }
  Tensor covariance_matrix() const;
  Tensor precision_matrix() const;
  Tensor scale_tril() const;
  MultivariateNormal expand(const Shape& batch_shape) const;

  Tensor rsample(const Shape& sample_shape = {}, const GeneratorOptions& = {}) const override;
  Tensor log_prob(const Tensor& value) const override;
  Tensor entropy() const override;

  Tensor mean() const override { return loc_; }
  Tensor mode() const override { return loc_; }
  /// The diagonal of the covariance.
  Tensor variance() const override;

 private:
  friend Tensor kl_divergence(const MultivariateNormal& p, const MultivariateNormal& q);

  Tensor for_each_in_batch(const Tensor& matrix) const;

  Tensor loc_;
  // The matrices keep their own batch dims, so that one which many means share is handled once.
  Tensor factor_;
  Tensor covariance_;  ///< if given
  Tensor precision_;   ///< if given
};

}  // namespace retape::distributions
