#include "retape/distributions/categorical.h"

#include "parameters.h"
#include "retape/core/layout.h"

namespace retape::distributions {

using detail::infinity;
using detail::joined;
using detail::require;

Categorical::Categorical(const CategoricalOptions& options)
    : Distribution("Categorical", options.validate_args), from_logits_(options.logits.defined()) {
  const Tensor given =
      detail::as_floats(name(), detail::probs_or_logits(name(), options.probs, options.logits));
  RETAPE_CHECK(given.dim() > 0 && given.size(-1) > 0, ShapeError,
               "Categorical: the last dim must list at least one category, got shape {}",
               given.shape());
  set_shapes(given.shape().sublist(0, given.dim() - 1));
  parameter_ = from_logits_ ? given.log_softmax(-1) : given / given.sum(-1, {.keepdim = true});
  if (!validate_args()) return;

  const Tensor x = given.detach();
  if (from_logits_) {
    require(name(), "logits must be finite or -inf", x < infinity, x);
    const Tensor largest = x.amax(-1);
    require(name(), "a row's largest logit must be finite", largest > -infinity, largest);
  } else {
    require(name(), "probs must be at least 0", x >= 0, x);
    const Tensor total = x.sum(-1);
    require(name(), "a row of probs must have a positive, finite sum",
            (total > 0) & (total < infinity), total);
  }
}

Tensor Categorical::probs() const { return from_logits_ ? parameter_.softmax(-1) : parameter_; }

Tensor Categorical::logits() const {
  return from_logits_ ? parameter_ : detail::clamp_probs(parameter_).log();
}

Categorical Categorical::expand(const Shape& batch_shape) const {
  Categorical expanded = *this;
  expanded.expand_batch(batch_shape);
  expanded.parameter_ = parameter_.expand(joined(batch_shape, -1));
  return expanded;
}

Tensor Categorical::draw(const Shape& sample_shape, const GeneratorOptions& options) const {
  const Shape shape = extended(sample_shape);
  if (detail::checked_numel(name(), shape) == 0) return parameter_.new_empty(shape, {int64});
  const int64_t count = detail::checked_numel(name(), sample_shape);
  const Tensor rows = probs().reshape({-1, parameter_.size(-1)});
  return rows.multinomial(count, {true, options.generator}).t().contiguous().view(shape);
}

Tensor Categorical::log_prob(const Tensor& value) const {
  const Shape shape = check_value("log_prob", value);
  const Tensor category = value.to(int64);
  if (validate_args()) {
    const int64_t count = parameter_.size(-1);
    require(name(), fmt::format("a value must be a whole number from 0 to {}", count - 1),
            (category >= 0) & (category < count) & (category == value), value);
  }
  const Tensor rows = logits().expand(joined(shape, -1));
  return rows.gather(-1, category.expand(shape).unsqueeze(-1)).squeeze(-1);
}

Tensor Categorical::entropy() const {
  const Tensor logs = logits();
  return -(probs() * logs.masked_fill(logs == -infinity, 0)).sum(-1);
}

Tensor Categorical::enumerate_support(bool expand) const {
  const Tensor categories = arange(parameter_.size(-1), {int64, parameter_.device()});
  return detail::across_batch(categories, batch_shape(), expand);
}

Tensor Categorical::mean() const {
  return parameter_.new_full(batch_shape(), detail::not_a_number);
}

}  // namespace retape::distributions
