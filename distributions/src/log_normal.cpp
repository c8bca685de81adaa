#include "retape/distributions/log_normal.h"

#include "retape/distributions/normal.h"
#include "retape/tensor.h"

namespace retape::distributions {

LogNormal::LogNormal(const Operand& loc, const Operand& scale, const ValidateOptions& options)
    : TransformedDistribution("LogNormal", Normal(loc, scale, options), {ExpTransform()},
                              options.validate_args) {}

Tensor LogNormal::loc() const { return base_dist().mean(); }
Tensor LogNormal::scale() const { return base_dist().stddev(); }

LogNormal LogNormal::expand(const Shape& batch_shape) const {
  LogNormal expanded = *this;
  expanded.expand_base(batch_shape);
  return expanded;
}

Tensor LogNormal::entropy() const { return base_dist().entropy() + loc(); }
Tensor LogNormal::mean() const { return (loc() + 0.5 * scale().square()).exp(); }
Tensor LogNormal::mode() const { return (loc() - scale().square()).exp(); }

Tensor LogNormal::variance() const {
  const Tensor spread = scale().square();
  return spread.expm1() * (2 * loc() + spread).exp();
}

}  // namespace retape::distributions
