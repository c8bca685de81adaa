#include "retape/distributions/distribution.h"

#include <algorithm>

#include "parameters.h"
#include "retape/core/layout.h"
#include "retape/distributions/any_distribution.h"

namespace retape::distributions {

Distribution::~Distribution() = default;

Tensor Distribution::sample(const Shape& sample_shape, const GeneratorOptions& options) const {
  const NoGrad off;
  return draw(sample_shape, options);
}

Tensor Distribution::rsample(const Shape& /*sample_shape*/,
                             const GeneratorOptions& /*options*/) const {
  lacks("rsample");
}

bool Distribution::has_rsample() const { return false; }
Tensor Distribution::cdf(const Tensor& /*value*/) const { lacks("cdf"); }
Tensor Distribution::icdf(const Tensor& /*value*/) const { lacks("icdf"); }

void Distribution::lacks(const char* method) const {
  detail::fail<ValueError>("{} has no {}", name_, method);
}

void Distribution::set_shapes(const Shape& batch_shape, const Shape& event_shape) {
  batch_shape_ = batch_shape;
  event_shape_ = event_shape;
}

void Distribution::expand_batch(const Shape& batch_shape) {
  detail::checked_numel(name_, batch_shape);
  RETAPE_CHECK(detail::broadcasts_to(batch_shape_, batch_shape), ShapeError,
               "{}: the batch shape {} cannot be expanded to {}", name_, batch_shape_, batch_shape);
  batch_shape_ = batch_shape;
}

Shape Distribution::extended(const Shape& sample_shape) const {
  Shape shape = detail::joined(detail::joined(sample_shape, batch_shape_), event_shape_);
  detail::checked_numel(name_, shape);
  return shape;
}

Shape Distribution::check_value(const char* method, const Tensor& value) const {
  RETAPE_CHECK(value.defined(), ValueError, "{}: the value for {} is undefined", name_, method);
  RETAPE_CHECK(!value.is_complex(), DTypeError, "{}: {} takes real values, got {}", name_, method,
               value.dtype());
  const int64_t rank = value.dim() - event_shape_.size();
  RETAPE_CHECK(rank >= 0 && value.shape().sublist(rank, value.dim()) == event_shape_, ShapeError,
               "{}: {} takes values that end in the event shape {}, got shape {}", name_, method,
               event_shape_, value.shape());
  for (int64_t back = 1; back <= std::min(rank, batch_shape_.size()); ++back) {
    const int64_t given = value.size(rank - back);
    const int64_t own = batch_shape_[batch_shape_.size() - back];
    RETAPE_CHECK(given == own || given == 1 || own == 1, ShapeError,
                 "{}: {} takes values that broadcast with the batch shape {}, got shape {}", name_,
                 method, batch_shape_, value.shape());
  }
  return detail::broadcast_shapes(name_, value.shape().sublist(0, rank), batch_shape_);
}

bool Reparameterized::has_rsample() const { return true; }

Tensor Reparameterized::draw(const Shape& sample_shape, const GeneratorOptions& options) const {
  return rsample(sample_shape, options);
}

AnyDistribution AnyDistribution::expand(const Shape& batch_shape) const {
  return batch_shape == held_->get().batch_shape() ? *this : held_->expand(batch_shape);
}

AnyDistribution AnyDistribution::Held::expand(const Shape& batch_shape) const {
  detail::fail<ValueError>(
      "a distribution of batch shape {} is needed in the shape {}, but its class has no expand",
      get().batch_shape(), batch_shape);
}

}  // namespace retape::distributions
