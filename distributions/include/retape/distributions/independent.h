#pragma once

#include "retape/distributions/any_distribution.h"

namespace retape::distributions {

/// Takes the last batch dims of a distribution for dims of its events, over which `log_prob` and
/// `entropy` then sum.
class RETAPE_API Independent : public Distribution {
 public:
  Independent(AnyDistribution base, int64_t reinterpreted_batch_ndims);

  const Distribution& base_dist() const { return *base_; }
  int64_t reinterpreted_batch_ndims() const { return reinterpreted_; }
  Independent expand(const Shape& batch_shape) const;

  Tensor rsample(const Shape& sample_shape = {}, const GeneratorOptions& = {}) const override;
  bool has_rsample() const override;
  Tensor log_prob(const Tensor& value) const override;
  Tensor entropy() const override;

  Tensor mean() const override;
  Tensor mode() const override;
  Tensor variance() const override;
  Tensor stddev() const override;

 private:
  Tensor draw(const Shape& sample_shape, const GeneratorOptions& options) const override;

  AnyDistribution base_;
  int64_t reinterpreted_;
};

}  // namespace retape::distributions
