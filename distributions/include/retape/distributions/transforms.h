#pragma once

#include "retape/core/api.h"
#include "retape/core/callback.h"
#include "retape/core/tensor.h"

namespace retape::distributions {

struct TransformOptions {
  /// With 1, a transform remembers its last operand and result. Inverting that very result then
  /// gives back the operand, also where it has rounded to an end of the range.
  int64_t cache_size = 0;
};

/// An invertible function with a known Jacobian. One of your own overrides `apply`, `undo` and
/// `log_abs_det_jacobian`. Copies share the cache.
class RETAPE_API Transform {
 public:
  virtual ~Transform();

  Tensor operator()(const Tensor& x) const;
  Tensor inverse(const Tensor& y) const;
  /// One number for each event of `x`, whose result is `y`.
  virtual Tensor log_abs_det_jacobian(const Tensor& x, const Tensor& y) const = 0;
  /// 1 where it rises and -1 where it falls. Only `cdf` and `icdf` ask, and by default it throws.
  virtual Bound sign() const;
  /// How many of the last dims it takes together as an event; by default none.
  virtual int64_t event_dim() const;
  /// The shape of a result, to which `shape` must broadcast.
  virtual Shape forward_shape(const Shape& shape) const;
  /// Whether each element lies in the range; by default, whether it is a number.
  virtual Tensor reaches(const Tensor& y) const;
  /// Whether `other` is the same function; by default, whether it is this object.
  virtual bool equals(const Transform& other) const;

 protected:
  explicit Transform(const TransformOptions& options = {});
  // Not public, since a copy of this part alone would slice.
  Transform(const Transform&);
  Transform& operator=(const Transform&);

 private:
  virtual Tensor apply(const Tensor& x) const = 0;
  virtual Tensor undo(const Tensor& y) const = 0;
  Tensor through_cache(const Tensor& given, bool inverts) const;

  detail::Ref<detail::Shared> cache_;
};

/// A transform of any class, for what is built on it. Copies share it.
class AnyTransform {
 public:
  template <class Kind>
    requires std::is_base_of_v<Transform, Kind>
  AnyTransform(Kind transform) {
    struct Held final : detail::Shared {
      explicit Held(Kind given) : kind(std::move(given)) {}
      Kind kind;
    };
    auto* const held = new Held(std::move(transform));
    owner_ = detail::Ref<detail::Shared>::adopt(held);
    transform_ = &held->kind;
  }

  const Transform& operator*() const { return *transform_; }
  const Transform* operator->() const { return transform_; }

 private:
  detail::Ref<detail::Shared> owner_;
  const Transform* transform_;
};

struct AffineTransformOptions {
  int64_t event_dim = 0;
  int64_t cache_size = 0;  ///< as in TransformOptions
};

/// loc + scale * x.
class RETAPE_API AffineTransform : public Transform {
 public:
  AffineTransform(Bound loc, Bound scale, const AffineTransformOptions& options = {});

  const Tensor& loc() const { return *loc_; }
  const Tensor& scale() const { return *scale_; }

  Tensor log_abs_det_jacobian(const Tensor& x, const Tensor& y) const override;
  Bound sign() const override;
  int64_t event_dim() const override;
  Shape forward_shape(const Shape& shape) const override;
  bool equals(const Transform& other) const override;

 private:
  Tensor apply(const Tensor& x) const override;
  Tensor undo(const Tensor& y) const override;

  Bound loc_;
  Bound scale_;
  int64_t event_dim_;
};

/// exp(x).
class RETAPE_API ExpTransform : public Transform {
 public:
  explicit ExpTransform(const TransformOptions& options = {});

  Tensor log_abs_det_jacobian(const Tensor& x, const Tensor& y) const override;
  Bound sign() const override;
  Tensor reaches(const Tensor& y) const override;
  bool equals(const Transform& other) const override;

 private:
  Tensor apply(const Tensor& x) const override;
  Tensor undo(const Tensor& y) const override;
};

/// sigmoid(x), kept strictly between 0 and 1.
class RETAPE_API SigmoidTransform : public Transform {
 public:
  explicit SigmoidTransform(const TransformOptions& options = {});

  Tensor log_abs_det_jacobian(const Tensor& x, const Tensor& y) const override;
  Bound sign() const override;
  Tensor reaches(const Tensor& y) const override;
  bool equals(const Transform& other) const override;

 private:
  Tensor apply(const Tensor& x) const override;
  Tensor undo(const Tensor& y) const override;
};

/// tanh(x), which rounds to 1 beyond 9 in float32. A cache keeps `log_prob` of such a sample
/// finite.
class RETAPE_API TanhTransform : public Transform {
 public:
  explicit TanhTransform(const TransformOptions& options = {});

  Tensor log_abs_det_jacobian(const Tensor& x, const Tensor& y) const override;
  Bound sign() const override;
  Tensor reaches(const Tensor& y) const override;
  bool equals(const Transform& other) const override;

 private:
  Tensor apply(const Tensor& x) const override;
  Tensor undo(const Tensor& y) const override;
};

/// Another transform, run backwards.
class RETAPE_API InverseTransform : public Transform {
 public:
  explicit InverseTransform(AnyTransform forward);

  Tensor log_abs_det_jacobian(const Tensor& x, const Tensor& y) const override;
  Bound sign() const override;
  int64_t event_dim() const override;
  Shape forward_shape(const Shape& shape) const override;
  bool equals(const Transform& other) const override;

 private:
  Tensor apply(const Tensor& x) const override;
  Tensor undo(const Tensor& y) const override;

  AnyTransform forward_;
};

}  // namespace retape::distributions
