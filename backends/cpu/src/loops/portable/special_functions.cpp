#include "loops/portable/special_functions.h"

#include <cmath>
#include <iterator>
#include <limits>
#include <numbers>

namespace retape::cpu_backend::special {
namespace {

// The sums below suffer from cancellation. The extra digits of long double keep that error out of a
// double result.
using Wide = long double;

constexpr Wide pi = std::numbers::pi_v<Wide>;
constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

/// B(2), B(4) and so on.
constexpr Wide bernoulli[] = {1.0L / 6,  -1.0L / 30,     1.0L / 42, -1.0L / 30,
                              5.0L / 66, -691.0L / 2730, 7.0L / 6,  -3617.0L / 510};

/// From here on, the asymptotic series have converged to a Wide's precision.
constexpr Wide large = 16;

/// The terms of digamma's asymptotic series that follow log(x).
Wide digamma_tail(Wide x) {
  Wide sum = 0;
  for (int k = std::size(bernoulli); k > 0; --k) sum = (sum + bernoulli[k - 1] / (2 * k)) / (x * x);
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
  Wide inverse_power = 1;
  for (size_t m = 1; m <= 2 * std::size(bernoulli); ++m) {
    inverse_power /= b;
    quotient = (quotient + inverse_power) / a;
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

/// Hurwitz's zeta function, by Euler and Maclaurin's formula, for x above zero.
Wide zeta(int s, Wide x) {
  Wide sum = 0;
  while (x < large + s) sum += std::pow(x++, -s);
  Wide series = x / (s - 1) + 0.5L;
  Wide factor = s / (2 * x);
  for (int k = 1; k <= std::ssize(bernoulli); ++k) {
    series += bernoulli[k - 1] * factor;
    factor *= Wide{1} * (s + 2 * k - 1) * (s + 2 * k) / ((2 * k + 1) * (2 * k + 2) * x * x);
  }
  return sum + series * std::pow(x, -s);
}

}  // namespace

double erfinv(double x) {
  const double target = std::abs(x);
  if (!(target < 1)) return target == 1 ? x * infinity : not_a_number;
  // A first guess within a few percent, which Halley's method then triples in digits each round.
  const double depth = -std::log1p(-target) - std::log1p(target);
  double y = target < 0.5 ? target * (0.886 + 0.26 * target * target)
                          : std::sqrt(depth - 0.5 * std::log1p(0.62 * depth));
  for (int round = 0; round < 4; ++round) {
    const double miss = target < 0.5 ? std::erf(y) - target : (1 - target) - std::erfc(y);
    const double step = miss * std::exp(y * y) / (2 * std::numbers::inv_sqrtpi);
    y -= step / (1 + y * step);
  }
  return std::copysign(y, x);
}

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
  const Wide above = x - Wide{std::floor(x)};
  const Wide sum =
      x > 0 ? zeta(s, x)
            : zeta(s, above) + sign * (zeta(s, std::ceil(x) - Wide{x}) - zeta(s, 1 - Wide{x}));
  return static_cast<double>(sign * std::tgamma(Wide{1} * s) * sum);
}

double log1p(double x) { return std::log1p(x); }
double sinh(double x) { return std::sinh(x); }
double cosh(double x) { return std::cosh(x); }
double asinh(double x) { return std::asinh(x); }
double acosh(double x) { return std::acosh(x); }
double pow(double a, double b) { return std::pow(a, b); }
double fmod(double a, double b) { return std::fmod(a, b); }

}  // namespace retape::cpu_backend::special
