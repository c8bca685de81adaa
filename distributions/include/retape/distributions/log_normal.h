#pragma once

#include "retape/distributions/transformed_distribution.h"

namespace retape::distributions {

/// The exponential of a Normal with this `loc` and `scale`.
class RETAPE_API LogNormal : public TransformedDistribution {
 public:
  LogNormal(const Operand& loc, const Operand& scale, const ValidateOptions& options = {});

  Tensor loc() const;
  Tensor scale() const;
  LogNormal expand(const Shape& batch_shape) const;

  Tensor entropy() const override;
  Tensor mean() const override;
  Tensor mode() const override;
  Tensor variance() const override;
};

}  // namespace retape::distributions
