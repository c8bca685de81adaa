#pragma once

#include "retape/core/callback.h"
#include "retape/distributions/distribution.h"

namespace retape::distributions {

/// A distribution of any class, your own too, for one that is built on it. Copies share it.
class RETAPE_API AnyDistribution {
 public:
  template <class Family>
    requires std::is_base_of_v<Distribution, Family>
  AnyDistribution(Family distribution)
      : held_(detail::Ref<Held>::adopt(new HeldAs<Family>(std::move(distribution)))) {}

  const Distribution& operator*() const { return held_->get(); }
  const Distribution* operator->() const { return &held_->get(); }

  /// Unless the shape is the present one, the class needs an `expand` that returns that class.
  AnyDistribution expand(const Shape& batch_shape) const;

 private:
  struct RETAPE_API Held : detail::Shared {
    virtual const Distribution& get() const = 0;
    virtual AnyDistribution expand(const Shape& batch_shape) const;
  };

  template <class Family>
  struct HeldAs final : Held {
    explicit HeldAs(Family given) : distribution(std::move(given)) {}
    const Distribution& get() const override { return distribution; }
    AnyDistribution expand(const Shape& shape) const override {
      if constexpr (requires {
                      requires std::is_same_v<decltype(distribution.expand(shape)), Family>;
                    }) {
        return distribution.expand(shape);
      } else {
        return Held::expand(shape);
      }
    }
    Family distribution;
  };

  detail::Ref<Held> held_;
};

}  // namespace retape::distributions
