#pragma once

// How the norm layers keep a set's squares and deviations in range. Every backend compiles this
// file, so it includes nothing. The functions are always inlined, because loops built for different
// instruction sets must not share one copy of them.

namespace retape::ranges {

/// The power of two by which to multiply a set's elements before measuring them again, or 1 if the
/// first measurement holds. `spread` is the variance plus eps, or as good an estimate as there is.
template <class T>
[[gnu::always_inline]] inline T measuring_unit(T mean, T spread) {
  constexpr bool is_narrow = sizeof(T) == 4;
  constexpr auto step = static_cast<T>(is_narrow ? 0x1p80 : 0x1p600);
  constexpr auto huge = static_cast<T>(is_narrow ? 0x1p120 : 0x1p960);
  constexpr auto tiny = static_cast<T>(is_narrow ? 0x1p-100 : 0x1p-900);
  // Around a mean of this size, no difference is small enough for its square to underflow.
  constexpr auto coarse = static_cast<T>(is_narrow ? 0x1p-26 : 0x1p-300);
  if (!(spread < huge && spread > -huge)) return 1 / step;
  return spread < tiny && mean < coarse && mean > -coarse ? step : 1;
}

/// Gives (x - mean - rest) * inverse_std. It works on halves, whose difference cannot overflow.
template <class V>
struct Standardizer {
  [[gnu::always_inline]] Standardizer(V mean, V rest, V inverse_std)
      : half_mean(mean * V(0.5)), factor(inverse_std + inverse_std), offset(rest * inverse_std) {}

  [[gnu::always_inline]] V operator()(V x) const {
    return (x * V(0.5) - half_mean) * factor - offset;
  }

  V half_mean;
  V factor;
  V offset;
};

}  // namespace retape::ranges
