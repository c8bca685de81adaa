#pragma once

#include "retape/distributions/categorical.h"

namespace retape::distributions {

/// A Categorical whose events are vectors with a single 1, in the parameter's dtype.
class RETAPE_API OneHotCategorical : public Distribution {
 public:
  explicit OneHotCategorical(const CategoricalOptions& options);

  Tensor probs() const;
  Tensor logits() const;
  const Shape& param_shape() const { return positions_.param_shape(); }
  /// The distribution of the position of the 1.
  const Categorical& as_categorical() const { return positions_; }
  OneHotCategorical expand(const Shape& batch_shape) const;

  Tensor log_prob(const Tensor& value) const override;
  Tensor entropy() const override;
  /// Each vector along a new first dim. The batch dims have size 1 unless they are expanded.
  Tensor enumerate_support(bool expand = true) const;

  Tensor mean() const override;
  Tensor mode() const override;
  Tensor variance() const override;

 private:
  Tensor draw(const Shape& sample_shape, const GeneratorOptions& options) const override;
  Tensor encoded(const Tensor& positions) const;

  Categorical positions_;
  DType dtype_;
};

}  // namespace retape::distributions
