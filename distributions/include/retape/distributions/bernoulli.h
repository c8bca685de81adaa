#pragma once

#include "retape/distributions/distribution.h"
#include "retape/distributions/kl.h"

namespace retape::distributions {

/// Give one of the first two, as a tensor or a plain number.
struct BernoulliOptions {
  Bound probs = {};
  Bound logits = {};  ///< log(p / (1 - p)), which may be infinite
  bool validate_args = true;
};

/// 1 with some probability and otherwise 0, in the parameter's dtype.
class RETAPE_API Bernoulli : public Distribution {
 public:
  explicit Bernoulli(const BernoulliOptions& options);

  Tensor probs() const;
  /// If the distribution was given probabilities, they are first clamped to one epsilon from 0 and
  /// 1, so the logits are finite.
  Tensor logits() const;
  Bernoulli expand(const Shape& batch_shape) const;

  Tensor log_prob(const Tensor& value) const override;
  Tensor entropy() const override;
  /// 0 and 1 along a new first dim. The batch dims have size 1 unless they are expanded.
  Tensor enumerate_support(bool expand = true) const;

  Tensor mean() const override { return probs(); }
  /// NaN where the probability is a half.
  Tensor mode() const override;
  Tensor variance() const override;

 private:
  friend Tensor kl_divergence(const Bernoulli& p, const Bernoulli& q);

  Tensor draw(const Shape& sample_shape, const GeneratorOptions& options) const override;

  Tensor parameter_;
  bool from_logits_;
};

}  // namespace retape::distributions
