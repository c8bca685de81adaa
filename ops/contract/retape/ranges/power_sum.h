#pragma once

// Sums whose terms or totals leave the range although the result does not. Every backend compiles
// this file, so it includes nothing.

namespace retape::ranges {

/// factor * (sum(|x|^p) / divisor)^(1 / p), for a finite p other than 0.
struct PowerSum {
  double p;
  double divisor = 1;
  double factor = 1;
  bool takes_root = true;  ///< only a sum of squares may go without
};

/// Whether a power, or a sum of powers, is far enough from both ends of T's range to be trusted.
template <class T>
bool is_moderate(T power) {
  constexpr auto least = static_cast<T>(sizeof(T) == 4 ? 0x1p-100 : 0x1p-900);
  constexpr auto most = static_cast<T>(sizeof(T) == 4 ? 0x1p80 : 0x1p900);
  return (power >= least) & (power <= most);
}

/// A sum of powers, as `sum * scale^p`. The scale is 1 until a term is not moderate. A `Power` has
/// the exponent `p`, raises a size to it when called, and undoes that with `root`.
template <class T>
struct ScaledPowers {
  template <class Power>
  static ScaledPowers of(T size, const Power& power) {
    const T term = power(size);
    const bool is_plain = is_moderate(term) || (size == 0 && power.p > 0) || !(size >= 0);
    return {is_plain ? 1 : size, is_plain ? term : 1};
  }

  template <class Power>
  ScaledPowers plus(ScaledPowers other, const Power& power) const {
    if (scale == other.scale || other.sum == 0) return {scale, sum + other.sum};
    if (sum == 0) return other;
    const bool leads = (scale > other.scale) == (power.p > 0);
    const ScaledPowers major = leads ? *this : other;
    const ScaledPowers minor = leads ? other : *this;
    return {major.scale, major.sum + minor.sum * power(minor.scale / major.scale)};
  }

  template <class Power>
  T result(const PowerSum& how, const Power& power) const {
    const T share = sum / static_cast<T>(how.divisor);
    return (how.takes_root ? power.root(share) : share * scale) * static_cast<T>(how.factor) *
           scale;
  }

  T scale;
  T sum;
};

/// No sum of finite terms overflows once each has been multiplied by this.
inline constexpr double sum_shrinkage = 0x1p-64;

}  // namespace retape::ranges
