#pragma once

#include "function.h"

// The far tails of the normal distribution, for single numbers on every backend. `Math` brings the
// C library's functions.

namespace retape::pointwise::scalar {

inline constexpr double sqrt_half = 0.70710678118654752440;

/// The n-th derivative of exp(x^2) erfc(x). These obey y(n + 1) = 2x y(n) + 2n y(n - 1), which
/// cancels for a large x. There it is run backwards, as a continued fraction for their ratios.
template <class Math>
double erfcx(int n, double x) {
  if (x > (n == 0 ? 12 : n == 1 ? 2 : 1)) {
    const double root = Math::sqrt(n + 1.0) + 13.5 / x;
    double half_ratio = 0;
    double product = 1;
    for (int k = static_cast<int>(root * root) + 8; k > 0; --k) {
      half_ratio = 0.5 * k / (half_ratio - x);
      if (k <= n) product *= 2 * half_ratio;
    }
    return product * (1 / sqrt_pi) / (x - half_ratio);
  }
  if (x < -27) return n % 2 == 0 ? infinity : -infinity;
  // exp would magnify the rounding error of x * x. The square of a float is exact.
  const double head = static_cast<float>(x);
  const double rest = (x - head) * (x + head);
  double y = Math::exp(head * head) * Math::erfc(x);
  y *= 1 + rest * (1 + rest * (0.5 + rest * (1.0 / 6)));
  double addend = -2 / sqrt_pi;
  for (int k = 1; k <= n; ++k) {
    const double next = 2 * x * y + addend;
    addend = 2 * k * y;
    y = next;
  }
  return y;
}

/// The logarithm of the normal distribution function.
template <class Math>
double log_ndtr(double x) {
  if (x > 0) return Math::log1p(-0.5 * Math::erfc(x * sqrt_half));
  if (x > -30) return Math::log(0.5 * Math::erfc(-x * sqrt_half));
  return Math::log(0.5 * erfcx<Math>(0, -x * sqrt_half)) - 0.5 * x * x;
}

/// Below this probability 2p - 1 has lost too many digits of p for erfinv.
inline constexpr double rare = 0.005;

/// The normal quantile of a rare probability, and 0 for any other.
template <class Math>
double rare_quantile(double p) {
  if (p > 2 * rare) return 0;
  if (!(p > 0)) return p == 0 ? -infinity : not_a_number;
  // The tail's first term gives two digits, and each of Halley's steps on log_ndtr triples them.
  const double log_p = Math::log(p);
  double x = -Math::sqrt(-2 * log_p - Math::log(-4 * pi * log_p));
  for (int i = 0; i < 3; ++i) {
    const double half = 0.5 * erfcx<Math>(0, -x * sqrt_half);
    const double inverse_slope = half * (sqrt_pi / sqrt_half);
    const double step = (Math::log(half) - 0.5 * x * x - log_p) * inverse_slope;
    x -= step / (1 + 0.5 * step * (x + 1 / inverse_slope));
  }
  return x;
}

}  // namespace retape::pointwise::scalar
