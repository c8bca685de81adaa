#pragma once

#include "retape/distributions/any_distribution.h"
#include "retape/distributions/categorical.h"

namespace retape::distributions {

/// Draws from one of the distributions along the last batch dim of `components`, which `mixture`
/// chooses. The other batch dims of the two broadcast.
class RETAPE_API MixtureSameFamily : public Distribution {
 public:
  MixtureSameFamily(Categorical mixture, AnyDistribution components);

  const Categorical& mixture_distribution() const { return mixture_; }
  const Distribution& component_distribution() const { return *components_; }
  MixtureSameFamily expand(const Shape& batch_shape) const;

  Tensor log_prob(const Tensor& value) const override;
  Tensor cdf(const Tensor& value) const override;
  Tensor mean() const override;
  Tensor variance() const override;

  /// These have no closed form, and throw.
  Tensor entropy() const override;
  Tensor mode() const override;

 private:
  Tensor draw(const Shape& sample_shape, const GeneratorOptions& options) const override;
  int64_t component_dim() const;
  Tensor averaged(const Tensor& of_components) const;

  Categorical mixture_;
  AnyDistribution components_;
};

}  // namespace retape::distributions
