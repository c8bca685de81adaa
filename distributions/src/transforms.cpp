#include "retape/distributions/transforms.h"

#include <cmath>
#include <mutex>
#include <numbers>

#include "parameters.h"
#include "retape/core/fork.h"
#include "retape/core/layout.h"

namespace retape::distributions {
namespace {

struct LastCall final : detail::Shared {
  detail::ObjectMutex mutex;
  Tensor sides[2];  ///< the operand and the result
};

/// A plain number would otherwise be rounded to the default dtype.
Tensor log_of_size(const Tensor& scale, const Tensor& model) {
  if (!scale.impl().is_number) return scale.abs().log();
  return model.new_full({}, std::log(std::abs(scale.item<double>())));
}

bool are_equal_parameters(const Tensor& a, const Tensor& b) {
  if (a.is_same(b)) return true;
  if (a.impl().is_number && b.impl().is_number) return a.item<double>() == b.item<double>();
  return (a == b).all().item<bool>();
}

Tensor inside_unit_interval(const Tensor& y) {
  return y.clamp(detail::least_normal(y.dtype()), 1 - detail::epsilon(y.dtype()));
}

}  // namespace

Transform::Transform(const TransformOptions& options) {
  RETAPE_CHECK(options.cache_size == 0 || options.cache_size == 1, ValueError,
               "Transform: cache_size must be 0 or 1, got {}", options.cache_size);
  if (options.cache_size == 1) cache_ = detail::Ref<detail::Shared>::adopt(new LastCall());
}

Transform::Transform(const Transform&) = default;
Transform& Transform::operator=(const Transform&) = default;
Transform::~Transform() = default;

Tensor Transform::through_cache(const Tensor& given, bool inverts) const {
  auto* const last = static_cast<LastCall*>(cache_.get());
  const int from = inverts ? 1 : 0;
  if (last) {
    const std::lock_guard lock(last->mutex);
    if (given.defined() && given.is_same(last->sides[from])) return last->sides[1 - from];
  }
  Tensor result = inverts ? undo(given) : apply(given);
  if (last) {
    // The old pair is freed after the lock, since freeing a tape may run a program's code.
    Tensor pair[2];
    pair[from] = given;
    pair[1 - from] = result;
    const std::lock_guard lock(last->mutex);
    std::swap(pair, last->sides);
  }
  return result;
}

Tensor Transform::operator()(const Tensor& x) const { return through_cache(x, false); }
Tensor Transform::inverse(const Tensor& y) const { return through_cache(y, true); }

Bound Transform::sign() const {
  detail::fail<ValueError>("Transform: cdf and icdf need its sign; override that method");
}

int64_t Transform::event_dim() const { return 0; }
Shape Transform::forward_shape(const Shape& shape) const { return shape; }
Tensor Transform::reaches(const Tensor& y) const { return ~y.isnan(); }
bool Transform::equals(const Transform& other) const { return this == &other; }

// ---- AffineTransform

AffineTransform::AffineTransform(Bound loc, Bound scale, const AffineTransformOptions& options)
    : Transform({options.cache_size}),
      loc_(std::move(loc)),
      scale_(std::move(scale)),
      event_dim_(options.event_dim) {
  for (const Tensor& parameter : {*loc_, *scale_}) {
    RETAPE_CHECK(parameter.defined() && !parameter.is_complex(), DTypeError,
                 "AffineTransform: loc and scale must be real numbers or tensors");
  }
  RETAPE_CHECK(event_dim_ >= 0, ValueError, "AffineTransform: event_dim cannot be negative, got {}",
               event_dim_);
}

Tensor AffineTransform::apply(const Tensor& x) const { return loc() + scale() * x; }
Tensor AffineTransform::undo(const Tensor& y) const { return (y - loc()) / scale(); }

Tensor AffineTransform::log_abs_det_jacobian(const Tensor& x, const Tensor& y) const {
  const Shape shape = forward_shape(x.shape());
  RETAPE_CHECK(shape.size() >= event_dim_, ShapeError,
               "AffineTransform: shape {} has fewer than the {} dims of an event", shape,
               event_dim_);
  const Tensor& model = x.is_floating_point() ? x : detail::as_floats("AffineTransform", y);
  return detail::sum_of_last(log_of_size(scale(), model).expand(shape), event_dim_);
}

Bound AffineTransform::sign() const {
  if (!scale().impl().is_number) return scale().detach().sign();
  const auto number = scale().item<double>();
  return (number > 0 ? 1 : 0) - (number < 0 ? 1 : 0);
}

int64_t AffineTransform::event_dim() const { return event_dim_; }

Shape AffineTransform::forward_shape(const Shape& shape) const {
  const Shape own = detail::broadcast_shapes("AffineTransform", loc().shape(), scale().shape());
  return detail::broadcast_shapes("AffineTransform", shape, own);
}

bool AffineTransform::equals(const Transform& other) const {
  const auto* affine = dynamic_cast<const AffineTransform*>(&other);
  return affine && loc().shape() == affine->loc().shape() &&
         scale().shape() == affine->scale().shape() && are_equal_parameters(loc(), affine->loc()) &&
         are_equal_parameters(scale(), affine->scale());
}

// ---- ExpTransform

ExpTransform::ExpTransform(const TransformOptions& options) : Transform(options) {}
Tensor ExpTransform::apply(const Tensor& x) const { return x.exp(); }
Tensor ExpTransform::undo(const Tensor& y) const { return y.log(); }
Tensor ExpTransform::log_abs_det_jacobian(const Tensor& x, const Tensor& /*y*/) const { return x; }
Bound ExpTransform::sign() const { return 1; }
Tensor ExpTransform::reaches(const Tensor& y) const { return y > 0; }

bool ExpTransform::equals(const Transform& other) const {
  return dynamic_cast<const ExpTransform*>(&other) != nullptr;
}

// ---- SigmoidTransform

SigmoidTransform::SigmoidTransform(const TransformOptions& options) : Transform(options) {}
Tensor SigmoidTransform::apply(const Tensor& x) const { return inside_unit_interval(x.sigmoid()); }

Tensor SigmoidTransform::undo(const Tensor& y) const {
  return inside_unit_interval(detail::as_floats("SigmoidTransform", y)).logit();
}

Tensor SigmoidTransform::log_abs_det_jacobian(const Tensor& x, const Tensor& /*y*/) const {
  return logsigmoid(x) + logsigmoid(-x);
}

Bound SigmoidTransform::sign() const { return 1; }
Tensor SigmoidTransform::reaches(const Tensor& y) const { return (y >= 0) & (y <= 1); }

bool SigmoidTransform::equals(const Transform& other) const {
  return dynamic_cast<const SigmoidTransform*>(&other) != nullptr;
}

// ---- TanhTransform

TanhTransform::TanhTransform(const TransformOptions& options) : Transform(options) {}
Tensor TanhTransform::apply(const Tensor& x) const { return x.tanh(); }
Tensor TanhTransform::undo(const Tensor& y) const { return y.atanh(); }

// log(1 - y^2) would be -inf wherever y has rounded to 1.
Tensor TanhTransform::log_abs_det_jacobian(const Tensor& x, const Tensor& /*y*/) const {
  return 2 * (std::numbers::ln2 - x + logsigmoid(2 * x));
}

Bound TanhTransform::sign() const { return 1; }
Tensor TanhTransform::reaches(const Tensor& y) const { return y.abs() <= 1; }

bool TanhTransform::equals(const Transform& other) const {
  return dynamic_cast<const TanhTransform*>(&other) != nullptr;
}

// ---- InverseTransform

InverseTransform::InverseTransform(AnyTransform forward) : forward_(std::move(forward)) {}
Tensor InverseTransform::apply(const Tensor& x) const { return forward_->inverse(x); }
Tensor InverseTransform::undo(const Tensor& y) const { return (*forward_)(y); }

Tensor InverseTransform::log_abs_det_jacobian(const Tensor& x, const Tensor& y) const {
  return -forward_->log_abs_det_jacobian(y, x);
}

Bound InverseTransform::sign() const { return forward_->sign(); }
int64_t InverseTransform::event_dim() const { return forward_->event_dim(); }

Shape InverseTransform::forward_shape(const Shape& shape) const {
  return forward_->forward_shape(shape);
}

bool InverseTransform::equals(const Transform& other) const {
  const auto* inverse = dynamic_cast<const InverseTransform*>(&other);
  return inverse && forward_->equals(*inverse->forward_);
}

}  // namespace retape::distributions
