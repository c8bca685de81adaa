#include "retape/distributions/transformed_distribution.h"

#include <algorithm>

#include "parameters.h"
#include "retape/core/layout.h"

namespace retape::distributions {
namespace {

struct TransformChain final : detail::Shared {
  explicit TransformChain(std::vector<AnyTransform> given) : links(std::move(given)) {}
  std::vector<AnyTransform> links;
};

}  // namespace

TransformedDistribution::TransformedDistribution(AnyDistribution base,
                                                 std::vector<AnyTransform> transforms,
                                                 const ValidateOptions& options)
    : TransformedDistribution("TransformedDistribution", std::move(base), std::move(transforms),
                              options.validate_args) {}

TransformedDistribution::TransformedDistribution(const char* name, AnyDistribution base,
                                                 std::vector<AnyTransform> transforms,
                                                 bool validate_args)
    : Distribution(name, validate_args),
      base_(std::move(base)),
      transforms_(detail::Ref<detail::Shared>::adopt(new TransformChain(std::move(transforms)))) {
  const Shape base_event = base_->event_shape();
  const Shape base_shape = detail::joined(base_->batch_shape(), base_event);
  Shape shape = base_shape;
  int64_t event_rank = base_event.size();
  for (const AnyTransform& transform : this->transforms()) {
    shape = transform->forward_shape(shape);
    event_rank = std::max(event_rank, transform->event_dim());
  }
  const int64_t rank = shape.size();
  RETAPE_CHECK(event_rank <= rank, ShapeError,
               "{}: a transform takes events of {} dims, but a sample has shape {}", name,
               event_rank, shape);
  RETAPE_CHECK(detail::broadcasts_to(base_shape, shape) &&
                   shape.sublist(rank - base_event.size(), rank) == base_event,
               ShapeError, "{}: the transforms may only broadcast batch dims, but turn {} into {}",
               name, base_shape, shape);
  set_shapes(shape.sublist(0, rank - event_rank), shape.sublist(rank - event_rank, rank));
  expand_base(batch_shape());
}

const std::vector<AnyTransform>& TransformedDistribution::transforms() const {
  return static_cast<const TransformChain&>(*transforms_).links;
}

void TransformedDistribution::expand_base(const Shape& batch_shape) {
  expand_batch(batch_shape);
  const Shape shape = extended({});
  base_ = base_.expand(shape.sublist(0, shape.size() - base_->event_shape().size()));
}

TransformedDistribution TransformedDistribution::expand(const Shape& batch_shape) const {
  TransformedDistribution expanded = *this;
  expanded.expand_base(batch_shape);
  return expanded;
}

Tensor TransformedDistribution::transformed(Tensor x) const {
  for (const AnyTransform& transform : transforms()) x = (*transform)(x);
  return x;
}

Tensor TransformedDistribution::draw(const Shape& sample_shape,
                                     const GeneratorOptions& options) const {
  return transformed(base_->sample(sample_shape, options));
}

Tensor TransformedDistribution::rsample(const Shape& sample_shape,
                                        const GeneratorOptions& options) const {
  return transformed(base_->rsample(sample_shape, options));
}

bool TransformedDistribution::has_rsample() const { return base_->has_rsample(); }

Tensor TransformedDistribution::inverted(const Transform& transform, const Tensor& y) const {
  // Only the value itself is checked, since rounding may take later ones just out of a range.
  if (validate_args() && &transform == &*transforms().back()) {
    detail::require(name(), "a value must lie in the support", transform.reaches(y), y);
  }
  return transform.inverse(y);
}

Tensor TransformedDistribution::log_prob(const Tensor& value) const {
  check_value("log_prob", value);
  const int64_t rank = event_shape().size();
  Tensor y = value;
  Tensor stretch;
  for (size_t i = transforms().size(); i-- > 0;) {
    const Transform& transform = *transforms()[i];
    const Tensor x = inverted(transform, y);
    const Tensor term =
        detail::sum_of_last(transform.log_abs_det_jacobian(x, y), rank - transform.event_dim());
    stretch = stretch.defined() ? stretch + term : term;
    y = x;
  }
  const Tensor base = detail::sum_of_last(base_->log_prob(y), rank - base_->event_shape().size());
  return stretch.defined() ? base - stretch : base;
}

/// 1 - probability wherever the transforms together fall.
Tensor TransformedDistribution::mirrored(const Tensor& probability) const {
  Tensor falls = *Operand(false);
  for (const AnyTransform& transform : transforms()) falls = falls ^ (*transform->sign() < 0);
  return where(falls, 1 - probability, probability);
}

Tensor TransformedDistribution::cdf(const Tensor& value) const {
  if (!event_shape().empty()) lacks("cdf over events of several numbers");
  check_value("cdf", value);
  Tensor x = value;
  for (size_t i = transforms().size(); i-- > 0;) x = inverted(*transforms()[i], x);
  return mirrored(base_->cdf(x));
}

Tensor TransformedDistribution::icdf(const Tensor& value) const {
  if (!event_shape().empty()) lacks("icdf over events of several numbers");
  check_value("icdf", value);
  return transformed(base_->icdf(mirrored(value)));
}

Tensor TransformedDistribution::entropy() const { lacks("entropy"); }
Tensor TransformedDistribution::mean() const { lacks("mean"); }
Tensor TransformedDistribution::mode() const { lacks("mode"); }
Tensor TransformedDistribution::variance() const { lacks("variance"); }

}  // namespace retape::distributions
