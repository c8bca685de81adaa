#include "retape/distributions/bernoulli.h"

#include "parameters.h"

namespace retape::distributions {
namespace {

using detail::require;

Tensor binary_log_loss(const Tensor& logits, const Tensor& ones) {
  return binary_cross_entropy_with_logits(logits, ones, {.reduction = Reduction::none});
}

}  // namespace

Bernoulli::Bernoulli(const BernoulliOptions& options)
    : Distribution("Bernoulli", options.validate_args), from_logits_((*options.logits).defined()) {
  parameter_ =
      detail::as_floats(name(), detail::probs_or_logits(name(), *options.probs, *options.logits));
  set_shapes(parameter_.shape());
  if (!validate_args()) return;
  if (from_logits_) {
    require(name(), "logits must be numbers", ~parameter_.isnan(), parameter_);
  } else {
    require(name(), "probs must lie between 0 and 1", (parameter_ >= 0) & (parameter_ <= 1),
            parameter_);
  }
}

Tensor Bernoulli::probs() const { return from_logits_ ? parameter_.sigmoid() : parameter_; }

Tensor Bernoulli::logits() const {
  if (from_logits_) return parameter_;
  const Tensor p = detail::clamp_probs(parameter_);
  return p.log() - (-p).log1p();
}

Bernoulli Bernoulli::expand(const Shape& batch_shape) const {
  Bernoulli expanded = *this;
  expanded.expand_batch(batch_shape);
  expanded.parameter_ = parameter_.expand(batch_shape);
  return expanded;
}

Tensor Bernoulli::draw(const Shape& sample_shape, const GeneratorOptions& options) const {
  return probs().expand(extended(sample_shape)).bernoulli(options);
}

Tensor Bernoulli::log_prob(const Tensor& value) const {
  const Shape shape = check_value("log_prob", value);
  if (validate_args())
    require(name(), "a value must be 0 or 1", (value == 0) | (value == 1), value);
  const DType dtype = promote_types(parameter_.dtype(), value.dtype());
  const Tensor x = logits().to(dtype);
  const Tensor ones = value.to(dtype);
  // Where an infinite logit makes the outcome certain, the loss would be 0 times infinity, so it is
  // set to 0.
  const Tensor certain = x.isinf() & (ones == (x > 0));
  return (-binary_log_loss(x.expand(shape), ones.expand(shape))).masked_fill(certain, 0);
}

Tensor Bernoulli::entropy() const {
  const Tensor x = logits();
  if (!from_logits_) return binary_log_loss(x, parameter_);
  // The entropy is even in the logit, and the rarer outcome's probability keeps its digits.
  const Tensor certain = x.isinf();
  const Tensor rarer = where(x > 0, -x, x).masked_fill(certain, 0);
  return binary_log_loss(rarer, rarer.sigmoid()).masked_fill(certain, 0);
}

Tensor Bernoulli::enumerate_support(bool expand) const {
  return detail::across_batch(arange(2, parameter_.options()), batch_shape(), expand);
}

Tensor Bernoulli::mode() const {
  const Tensor p = probs();
  return (p > 0.5).to(p.dtype()).masked_fill(p == 0.5, detail::not_a_number);
}

Tensor Bernoulli::variance() const {
  const Tensor p = probs();
  return p * (from_logits_ ? (-parameter_).sigmoid() : 1 - p);
}

}  // namespace retape::distributions
