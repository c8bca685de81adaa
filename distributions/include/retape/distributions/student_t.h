#pragma once

#include "retape/distributions/distribution.h"

namespace retape::distributions {

/// Student's t with `df` degrees of freedom, in which its `rsample` is differentiable once.
class RETAPE_API StudentT : public Reparameterized {
 public:
  explicit StudentT(const Operand& df, const Operand& loc = 0, const Operand& scale = 1,
                    const ValidateOptions& options = {});

  const Tensor& df() const { return df_; }
  const Tensor& loc() const { return loc_; }
  const Tensor& scale() const { return scale_; }
  StudentT expand(const Shape& batch_shape) const;

  Tensor rsample(const Shape& sample_shape = {}, const GeneratorOptions& = {}) const override;
  Tensor log_prob(const Tensor& value) const override;
  Tensor entropy() const override;

  /// NaN up to one degree of freedom, as is the variance, which is infinite up to two.
  Tensor mean() const override;
  Tensor mode() const override;
  Tensor variance() const override;

 private:
  Tensor log_normalizer() const;

  Tensor df_;
  Tensor loc_;
  Tensor scale_;
};

}  // namespace retape::distributions
