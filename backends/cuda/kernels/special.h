#pragma once

// The special functions that CUDA's maths library lacks, in double precision.

namespace retape::gpu::special {

/// B(2k), for k from 1 to 7.
inline double bernoulli(int k) {
  constexpr double numbers[] = {1.0 / 6,  -1.0 / 30,     1.0 / 42, -1.0 / 30,
                                5.0 / 66, -691.0 / 2730, 7.0 / 6};
  return numbers[k - 1];
}

inline double digamma(double x) {
  if (x == 0) return -1 / x;
  double sum = 0;
  if (x < 0) {
    if (x == ::trunc(x)) return ::sqrt(x);
    sum = -3.14159265358979323846 * ::cospi(x) / ::sinpi(x);
    x = 1 - x;
  }
  while (x < 12) sum -= 1 / x++;
  double series = 0;
  for (int k = 7; k > 0; --k) series = (series + bernoulli(k) / (2 * k)) / (x * x);
  return sum + ::log(x) - 0.5 / x - series;
}

/// Hurwitz's zeta function, by Euler and Maclaurin's formula, for x above zero.
inline double zeta(double s, double x) {
  double sum = 0;
  while (x < 12 + s) sum += ::pow(x++, -s);
  double series = 0.5;
  double factor = s / (2 * x);
  for (int k = 1; k <= 7; ++k) {
    series += bernoulli(k) * factor;
    factor *= (s + 2 * k - 1) * (s + 2 * k) / ((2 * k + 1) * (2 * k + 2) * x * x);
  }
  return sum + ::pow(x, 1 - s) / (s - 1) + series * ::pow(x, -s);
}

inline double polygamma(double n, double x) {
  const double s = n + 1;
  const double sign = ::fmod(s, 2.0) == 0 ? 1 : -1;
  if (x > 0) return sign * ::tgamma(s) * zeta(s, x);
  if (::isnan(x) || ::isinf(x)) return x * 0;
  if (x == ::trunc(x)) return sign / ::fabs(x * 0);
  // For negative x, the terms with a negative base are summed as the difference of two zeta series.
  // The two large series are joined first, since at a half they may cancel exactly.
  return sign * ::tgamma(s) *
         (zeta(s, x - ::floor(x)) + sign * zeta(s, ::ceil(x) - x) - sign * zeta(s, 1 - x));
}

}  // namespace retape::gpu::special
