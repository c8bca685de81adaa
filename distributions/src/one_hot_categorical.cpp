#include "retape/distributions/one_hot_categorical.h"

#include "parameters.h"

namespace retape::distributions {

OneHotCategorical::OneHotCategorical(const CategoricalOptions& options)
    : Distribution("OneHotCategorical", options.validate_args),
      positions_(options),
      dtype_(detail::as_floats(name(), options.probs.defined() ? options.probs : options.logits)
                 .dtype()) {
  set_shapes(positions_.batch_shape(), param_shape().back());
}

Tensor OneHotCategorical::probs() const { return positions_.probs(); }
Tensor OneHotCategorical::logits() const { return positions_.logits(); }

OneHotCategorical OneHotCategorical::expand(const Shape& batch_shape) const {
  OneHotCategorical expanded = *this;
  expanded.expand_batch(batch_shape);
  expanded.positions_ = positions_.expand(batch_shape);
  return expanded;
}

Tensor OneHotCategorical::encoded(const Tensor& positions) const {
  return (positions.unsqueeze(-1) == arange(param_shape().back(), positions.options())).to(dtype_);
}

Tensor OneHotCategorical::draw(const Shape& sample_shape, const GeneratorOptions& options) const {
  return encoded(positions_.sample(sample_shape, options));
}

Tensor OneHotCategorical::log_prob(const Tensor& value) const {
  check_value("log_prob", value);
  const Tensor x = value.dtype() == bool_ ? value.to(uint8) : value.detach();
  if (validate_args()) {
    detail::require(name(), "a value's elements must be 0 or 1", (x == 0) | (x == 1), x);
    const Tensor total = x.sum(-1);
    detail::require(name(), "a value must sum to 1", total == 1, total);
  }
  return positions_.log_prob(x.argmax(-1));
}

Tensor OneHotCategorical::entropy() const { return positions_.entropy(); }

Tensor OneHotCategorical::enumerate_support(bool expand) const {
  const Tensor vectors = encoded(positions_.enumerate_support(false));
  return expand ? vectors.expand(extended(param_shape().back())) : vectors;
}

Tensor OneHotCategorical::mean() const { return probs(); }
Tensor OneHotCategorical::mode() const { return encoded(positions_.mode()); }

Tensor OneHotCategorical::variance() const {
  const Tensor p = probs();
  return p * (1 - p);
}

}  // namespace retape::distributions
