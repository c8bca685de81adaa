#pragma once

#include "loops/simd/math.h"
#include "retape/ranges/metric.h"

// The thresholds, roots and quotients of distances and their gradients.

namespace retape::cpu_backend::RETAPE_ISA {

using ranges::Metric;

/// Points are close if their distance is below this share of their lengths.
inline constexpr double closeness = 0x1p-10;

/// With no more coordinates than this, the products would save nothing.
inline constexpr int64_t few_coordinates = 8;

/// As ranges::is_moderate, for each lane.
inline Doubles::Mask is_moderate(Doubles size) { return (size >= 0x1p-900) & (size <= 0x1p900); }

// The divider takes as long for a pair as dozens of its coordinates do. For results of type float32
// the next two refine the processor's estimate by Newton's method instead, to about 50 bits.

template <class T>
Doubles root_for(Doubles x) {
#if defined(__AVX512F__)
  if constexpr (std::is_same_v<T, float>) {
    Doubles inverse = _mm512_maskz_rsqrt14_pd(0xff, x.raw);
    inverse = inverse * (1.5 - x * 0.5 * inverse * inverse);
    const Doubles rough = x * inverse;
    const Doubles root = rough + (x - rough * rough) * (inverse * 0.5);
    // Zero and infinity, which are their own roots, have become NaN.
    return where(isnan(root), x, root);
  }
#endif
  return sqrt(x);
}

/// It may be NaN for a divisor that is zero or infinite.
template <class T>
Doubles quotient_for(Doubles x, Doubles divisor) {
#if defined(__AVX512F__)
  if constexpr (std::is_same_v<T, float>) {
    const Doubles estimate = _mm512_maskz_rcp14_pd(0xff, divisor.raw);
    const Doubles miss = 1 - divisor * estimate;
    return x * (estimate + estimate * miss) * (1 + miss * miss);
  }
#endif
  return x / divisor;
}

}  // namespace retape::cpu_backend::RETAPE_ISA
