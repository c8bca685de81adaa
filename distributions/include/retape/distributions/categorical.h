#pragma once

#include "retape/distributions/distribution.h"
#include "retape/distributions/kl.h"

namespace retape::distributions {

/// Give one of the first two. Its last dim lists the categories, and is normalised.
struct CategoricalOptions {
  Tensor probs = {};
  Tensor logits = {};  ///< -inf rules a category out
  bool validate_args = true;
};

/// The int64 number of one of several categories.
class RETAPE_API Categorical : public Distribution {
 public:
  explicit Categorical(const CategoricalOptions& options);

  Tensor probs() const;
  /// Log-probabilities. Given probabilities are first kept an epsilon from 0 and 1.
  Tensor logits() const;
  const Shape& param_shape() const { return parameter_.shape(); }
  Categorical expand(const Shape& batch_shape) const;

  Tensor log_prob(const Tensor& value) const override;
  Tensor entropy() const override;
  /// Each category along a new first dim. The batch dims have size 1 unless they are expanded.
  Tensor enumerate_support(bool expand = true) const;

  /// NaN, as is the variance, since the numbers are mere labels.
  Tensor mean() const override;
  Tensor mode() const override { return parameter_.argmax(-1); }
  Tensor variance() const override { return mean(); }

 private:
  friend Tensor kl_divergence(const Categorical& p, const Categorical& q);

  Tensor draw(const Shape& sample_shape, const GeneratorOptions& options) const override;

  Tensor parameter_;
  bool from_logits_;
};

}  // namespace retape::distributions
