#include "retape/distributions/independent.h"

#include "parameters.h"

namespace retape::distributions {

Independent::Independent(AnyDistribution base, int64_t reinterpreted_batch_ndims)
    : Distribution("Independent", base->validate_args()),
      base_(std::move(base)),
      reinterpreted_(reinterpreted_batch_ndims) {
  const Shape& batch = base_->batch_shape();
  RETAPE_CHECK(reinterpreted_ >= 0 && reinterpreted_ <= batch.size(), ShapeError,
               "Independent: {} dims cannot be taken from the batch shape {}", reinterpreted_,
               batch);
  const int64_t kept = batch.size() - reinterpreted_;
  set_shapes(batch.sublist(0, kept),
             detail::joined(batch.sublist(kept, batch.size()), base_->event_shape()));
}

Independent Independent::expand(const Shape& batch_shape) const {
  Independent expanded = *this;
  expanded.expand_batch(batch_shape);
  expanded.base_ =
      base_.expand(detail::joined(batch_shape, event_shape().sublist(0, reinterpreted_)));
  return expanded;
}

Tensor Independent::draw(const Shape& sample_shape, const GeneratorOptions& options) const {
  return base_->sample(sample_shape, options);
}

Tensor Independent::rsample(const Shape& sample_shape, const GeneratorOptions& options) const {
  return base_->rsample(sample_shape, options);
}

bool Independent::has_rsample() const { return base_->has_rsample(); }

// The base checks the value, which may broadcast along the reinterpreted dims too.
Tensor Independent::log_prob(const Tensor& value) const {
  return detail::sum_of_last(base_->log_prob(value), reinterpreted_);
}

Tensor Independent::entropy() const {
  return detail::sum_of_last(base_->entropy(), reinterpreted_);
}

Tensor Independent::mean() const { return base_->mean(); }
Tensor Independent::mode() const { return base_->mode(); }
Tensor Independent::variance() const { return base_->variance(); }
Tensor Independent::stddev() const { return base_->stddev(); }

}  // namespace retape::distributions
