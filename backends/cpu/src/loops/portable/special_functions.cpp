#include "loops/portable/special_functions.h"

#include <cmath>
#include <complex>
#include <iterator>
#include <limits>
#include <numbers>

#include "loops/portable/libm.h"
#include "retape/pointwise/bessel.h"
#include "retape/pointwise/tails.h"
#include "retape/ranges/complex_parts.h"
#include "retape/sampling/gamma_slope.h"

namespace retape::cpu_backend::special {
namespace {

// The sums below suffer from cancellation. The extra digits of long double keep that error out of a
// double result.
using Wide = long double;

constexpr Wide pi = std::numbers::pi_v<Wide>;
constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

/// From here on, the asymptotic series have converged to a Wide's precision.
constexpr Wide large = 16;

/// The terms of digamma's asymptotic series that follow log(x).
Wide digamma_tail(Wide x) {
  const Wide step = 1 / (x * x);
  Wide sum = 0;
#pragma GCC unroll 8
  for (int k = std::size(bernoulli); k > 0; --k) sum = (sum + bernoulli[k - 1] / (2 * k)) * step;
  return -0.5L / x - sum;
}

// digamma(x) - digamma(root), with x - root factored out of every term, so that the result keeps
// its relative accuracy as it passes through zero.
Wide digamma_near_root(double x) {
  constexpr double root_high = 0x1.762d86356be3fp+0;
  constexpr Wide root_low = 9.54999542996569771518419907597e-17L;
  const Wide gap = (x - Wide{root_high}) - root_low;
  Wide a = x;
  Wide b = root_high + root_low;
  Wide slope = 0;
  while (b < large) slope += 1 / (a++ * b++);
  slope += 0.5L / (a * b);
  // (b^-m - a^-m) / gap, built up one power at a time.
  Wide quotient = 0;
  Wide power = 1;
  for (size_t m = 1; m <= 2 * std::size(bernoulli); ++m) {
    power /= b;
    quotient = (quotient + power) / a;
    if (m % 2 == 0) slope += bernoulli[m / 2 - 1] / m * quotient;
  }
  return gap * slope + std::log1p(gap / b);
}

Wide positive_digamma(Wide x) {
  Wide sum = 0;
  while (x < large) sum -= 1 / x++;
  return sum + std::log(x) + digamma_tail(x);
}

Wide cot_pi(double x) {
  const Wide offset = x - std::nearbyint(x);
  return std::abs(offset) > 0.25L ? std::tan(pi * (std::copysign(0.5L, offset) - offset))
                                  : 1 / std::tan(pi * offset);
}

/// x^-s by repeated squaring, which is many times faster than powl.
Wide inverse_power(Wide x, int s) {
  Wide result = 1;
  for (Wide base = 1 / x; s > 0; s /= 2, base *= base) {
    if (s % 2 != 0) result *= base;
  }
  return result;
}

/// Hurwitz's zeta function, by Euler and Maclaurin's formula, for x above zero.
Wide zeta(int s, Wide x) {
  Wide sum = 0;
  while (x < large + s) sum += inverse_power(x++, s);
  Wide series = x / (s - 1) + 0.5L;
  Wide factor = s / (2 * x);
  for (int k = 1; k <= std::ssize(bernoulli); ++k) {
    series += bernoulli[k - 1] * factor;
    factor *= Wide{1} * (s + 2 * k - 1) * (s + 2 * k) / ((2 * k + 1) * (2 * k + 2) * x * x);
  }
  return sum + series * inverse_power(x, s);
}

}  // namespace

double lgamma(double x) {
  int sign = 0;  // std::lgamma writes it to a global
  return static_cast<double>(::lgammal_r(x, &sign));
}

double digamma(double x) {
  if (x == 0) return std::copysign(infinity, -x);
  if (x > 1 && x < 2) return static_cast<double>(digamma_near_root(x));
  if (!(x < 0)) return static_cast<double>(positive_digamma(x));
  if (x == std::trunc(x)) return not_a_number;
  return static_cast<double>(positive_digamma(1 - Wide{x}) - pi * cot_pi(x));
}

double polygamma(double n, double x) {
  const int s = static_cast<int>(n) + 1;
  if (s < 2 || std::isnan(x) || x == -infinity) return not_a_number;
  const int sign = s % 2 == 0 ? 1 : -1;
  if (x == infinity) return sign * 0.0;
  if (x <= 0 && x == std::trunc(x)) return sign * infinity;
  // For negative x, the terms with a negative base are summed as the difference of two zeta series.
  // The two large series are joined first, since at a half they may cancel exactly.
  const Wide above = x - Wide{std::floor(x)};
  const Wide sum =
      x > 0 ? zeta(s, x)
            : zeta(s, above) + sign * zeta(s, std::ceil(x) - Wide{x}) - sign * zeta(s, 1 - Wide{x});
  Wide factorial = 1;
  for (int i = 2; i < s && std::isfinite(factorial); ++i) factorial *= i;
  return static_cast<double>(sign * factorial * sum);
}

double i0(double n, double x) { return pointwise::scalar::i0<Libm>(static_cast<int>(n), x); }
double i0e(double n, double x) { return pointwise::scalar::i0e<Libm>(static_cast<int>(n), x); }
double i1e(double n, double x) { return pointwise::scalar::i1e<Libm>(static_cast<int>(n), x); }
double erfcx(double n, double x) { return pointwise::scalar::erfcx<Libm>(static_cast<int>(n), x); }
double log_ndtr(double x) { return pointwise::scalar::log_ndtr<Libm>(x); }
double rare_quantile(double p) { return pointwise::scalar::rare_quantile<Libm>(p); }
double gamma_slope(double concentration, double x) {
  return sampling::gamma_slope<Libm>(concentration, x);
}

double log1p(double x) { return std::log1p(x); }
double sinh(double x) { return std::sinh(x); }
double cosh(double x) { return std::cosh(x); }
double asinh(double x) { return std::asinh(x); }
double acosh(double x) { return std::acosh(x); }
double pow(double a, double b) { return std::pow(a, b); }
double fmod(double a, double b) { return std::fmod(a, b); }

Parts divide(Parts a, Parts b) {
  const double top = ranges::unit_for_division(a.real, a.imaginary);
  const double bottom = ranges::unit_for_division(b.real, b.imaginary);
  const auto quotient =
      top * std::complex(a.real, a.imaginary) / (bottom * std::complex(b.real, b.imaginary));
  return {quotient.real() * (bottom / top), quotient.imag() * (bottom / top)};
}

}  // namespace retape::cpu_backend::special
