#pragma once

// How fast a quantile x of the gamma distribution moves with the concentration a. That is minus the
// slope of the distribution function by a, over the density (Figurnov, Mohamed and Mnih, 2018).
// `Math` brings the C library's functions.

namespace retape::sampling {

/// To twelve digits, for x above zero.
template <class Math>
double rough_digamma(double x) {
  double sum = 0;
  while (x < 10) sum -= 1 / x++;
  const double s = 1 / (x * x);
  return sum + Math::log(x) - 0.5 / x -
         s * (1.0 / 12 - s * (1.0 / 120 - s * (1.0 / 252 - s * (1.0 / 240 - s * (1.0 / 132)))));
}

/// The slope is x h, where x h' + (a - x) h = digamma(a) - log(x). As a series in u = x / a - 1,
/// each coefficient of h follows from the two above it, and at a large a the start is forgotten.
inline double slope_near_mean(double a, double x) {
  const double u = x / a - 1;
  const double inverse = 1 / a;
  double above = 0;
  double at = 0;
  double sum = 0;
  for (int k = 30; k > 0; --k) {
    const double below = ((k % 2 != 0 ? 1.0 : -1.0) / k + (k + 1) * above + k * at) * inverse;
    above = at;
    at = below;
    sum = sum * u + below;
  }
  return x * sum;
}

/// From the power series of the lower incomplete gamma function.
template <class Math>
double slope_by_series(double a, double x) {
  double weight = rough_digamma<Math>(a + 1) - Math::log(x);
  double term = 1;
  double sum = weight;
  for (int k = 1; k < 500 && term > 0x1p-50; ++k) {
    const double step = 1 / (a + k);
    term *= x * step;
    weight += step;
    sum += term * weight;
  }
  return x / a * sum;
}

/// From the continued fraction of the upper one, by Lentz's method and its derivative.
template <class Math>
double slope_by_fraction(double a, double x) {
  double fraction = x + 1 - a;
  double c = fraction;
  double d = 0;
  // The slopes by a of the logarithms of these three.
  double c_rate = -1 / c;
  double d_rate = 0;
  double rate = c_rate;
  for (int k = 1; k < 500; ++k) {
    const double top = k * (a - k);
    const double bottom = x + 1 - a + 2 * k;
    const double next_d = 1 / (bottom + top * d);
    const double next_c = bottom + top / c;
    d_rate = (1 - d * (k + top * d_rate)) * next_d;
    c_rate = ((k - top * c_rate) / c - 1) / next_c;
    c = next_c;
    d = next_d;
    fraction *= c * d;
    rate += c_rate + d_rate;
    if (!((c * d - 1) * (c * d - 1) + (c_rate + d_rate) * (c_rate + d_rate) > 1e-28)) break;
  }
  return x / fraction * (Math::log(x) - rough_digamma<Math>(a) - rate);
}

template <class Math>
double gamma_slope(double a, double x) {
  if (x == 0) return 0;
  if (!(a > 0 && x > 0)) return __builtin_bit_cast(double, 0x7ff8000000000000ULL);
  if (a >= 100 && x > 0.65 * a && x < 1.35 * a) return slope_near_mean(a, x);
  return x < a + 3 ? slope_by_series<Math>(a, x) : slope_by_fraction<Math>(a, x);
}

}  // namespace retape::sampling
