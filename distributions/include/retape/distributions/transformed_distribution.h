#pragma once

#include "retape/distributions/any_distribution.h"
#include "retape/distributions/transforms.h"

namespace retape::distributions {

/// The distribution of a sample of `base` after each of the transforms in turn. Its events have as
/// many dims as those of the base or of any transform.
class RETAPE_API TransformedDistribution : public Distribution {
 public:
  TransformedDistribution(AnyDistribution base, std::vector<AnyTransform> transforms,
                          const ValidateOptions& options = {});

  /// It is expanded to the shape that the transforms broadcast to.
  const Distribution& base_dist() const { return *base_; }
  const std::vector<AnyTransform>& transforms() const;
  TransformedDistribution expand(const Shape& batch_shape) const;

  Tensor rsample(const Shape& sample_shape = {}, const GeneratorOptions& = {}) const override;
  bool has_rsample() const override;
  Tensor log_prob(const Tensor& value) const override;
  Tensor cdf(const Tensor& value) const override;
  Tensor icdf(const Tensor& value) const override;

  /// These have no closed form, and throw.
  Tensor entropy() const override;
  Tensor mean() const override;
  Tensor mode() const override;
  Tensor variance() const override;

 protected:
  TransformedDistribution(const char* name, AnyDistribution base,
                          std::vector<AnyTransform> transforms, bool validate_args);
  /// Expands this object, for the `expand` of a derived class.
  void expand_base(const Shape& batch_shape);

 private:
  Tensor draw(const Shape& sample_shape, const GeneratorOptions& options) const override;
  Tensor transformed(Tensor x) const;
  Tensor inverted(const Transform& transform, const Tensor& y) const;
  Tensor mirrored(const Tensor& probability) const;

  AnyDistribution base_;
  // Not the vector itself, whose code every includer would then compile.
  detail::Ref<detail::Shared> transforms_;
};

}  // namespace retape::distributions
