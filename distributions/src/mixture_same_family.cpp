#include "retape/distributions/mixture_same_family.h"

#include "parameters.h"
#include "retape/core/layout.h"

namespace retape::distributions {

MixtureSameFamily::MixtureSameFamily(Categorical mixture, AnyDistribution components)
    : Distribution("MixtureSameFamily", components->validate_args()),
      mixture_(std::move(mixture)),
      components_(std::move(components)) {
  const Shape batch = components_->batch_shape();
  const int64_t count = mixture_.param_shape().back();
  RETAPE_CHECK(!batch.empty() && batch.back() == count, ShapeError,
               "MixtureSameFamily: the components' batch shape must end in the mixture's {} "
               "categories, got {}",
               count, batch);
  set_shapes(
      detail::broadcast_shapes(name(), mixture_.batch_shape(), batch.sublist(0, batch.size() - 1)),
      components_->event_shape());
  components_ = components_.expand(detail::joined(batch_shape(), count));
}

MixtureSameFamily MixtureSameFamily::expand(const Shape& batch_shape) const {
  MixtureSameFamily expanded = *this;
  expanded.expand_batch(batch_shape);
  expanded.mixture_ = mixture_.expand(batch_shape);
  expanded.components_ =
      components_.expand(detail::joined(batch_shape, mixture_.param_shape().back()));
  return expanded;
}

int64_t MixtureSameFamily::component_dim() const { return -1 - event_shape().size(); }

Tensor MixtureSameFamily::draw(const Shape& sample_shape, const GeneratorOptions& options) const {
  const Tensor chosen = mixture_.expand(batch_shape()).sample(sample_shape, options);
  const Shape padded = detail::joined(chosen.shape(), Shape::filled(-component_dim(), 1));
  const Tensor index =
      chosen.view(padded).expand(detail::joined(detail::joined(chosen.shape(), 1), event_shape()));
  const Tensor candidates = components_->sample(sample_shape, options);
  return candidates.gather(component_dim(), index).squeeze(component_dim());
}

Tensor MixtureSameFamily::log_prob(const Tensor& value) const {
  check_value("log_prob", value);
  const Tensor each = components_->log_prob(value.unsqueeze(component_dim()));
  // Logits that come from clamped probabilities are not quite normalised.
  return (each + mixture_.logits().log_softmax(-1)).logsumexp(-1);
}

Tensor MixtureSameFamily::averaged(const Tensor& of_components) const {
  const Shape padded =
      detail::joined(mixture_.param_shape(), Shape::filled(event_shape().size(), 1));
  return (mixture_.probs().reshape(padded) * of_components).sum(component_dim());
}

Tensor MixtureSameFamily::cdf(const Tensor& value) const {
  check_value("cdf", value);
  return averaged(components_->cdf(value.unsqueeze(component_dim())));
}

Tensor MixtureSameFamily::mean() const { return averaged(components_->mean()); }

Tensor MixtureSameFamily::variance() const {
  const Tensor means = components_->mean();
  const Tensor shifts = means - averaged(means).unsqueeze(component_dim());
  return averaged(components_->variance() + shifts.square());
}

Tensor MixtureSameFamily::entropy() const { lacks("entropy"); }
Tensor MixtureSameFamily::mode() const { lacks("mode"); }

}  // namespace retape::distributions
