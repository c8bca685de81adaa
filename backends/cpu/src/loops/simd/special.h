#pragma once

#include "loops/portable/special_functions.h"
#include "loops/simd/bessel.h"
#include "loops/simd/math.h"

// The special functions of the pointwise vocabulary. Floats are computed as doubles, whose spare
// digits absorb the cancellation in these sums. Doubles have no such vectors to go to, so their
// gamma functions take one lane at a time.

namespace retape::cpu_backend::RETAPE_ISA {

/// A function of doubles, on each half of the floats.
template <class Function>
Floats in_doubles(Floats x, const Function& function) {
  using Wide = RawVector<double, Floats::lanes>::Type;
  Wide wide = __builtin_convertvector(x.raw, Wide);
  auto* const values = reinterpret_cast<double*>(&wide);
  function(Doubles::load(values)).store(values);
  function(Doubles::load(values + Doubles::lanes)).store(values + Doubles::lanes);
  return __builtin_convertvector(wide, Floats::Raw);
}

/// `quick`, but `careful` of x where that is not finite, or has cancelled to below `least`.
template <class Careful>
Doubles mended(Doubles quick, Doubles least, Doubles x, const Careful& careful) {
  const auto doubt = ~((abs(quick) >= least) & (abs(quick) < __builtin_inf()));
  if (!doubt.any()) return quick;
  for (int lane = 0; lane < Doubles::lanes; ++lane) {
    if (doubt.raw[lane] != 0) quick.raw[lane] = careful(x.raw[lane]);
  }
  return quick;
}

/// The coefficients start with the highest power's.
template <size_t Count>
Doubles polynomial(Doubles x, const double (&coefficients)[Count]) {
  Doubles sum = coefficients[0];
#pragma GCC unroll 32
  for (size_t i = 1; i < Count; ++i) sum = sum * x + coefficients[i];
  return sum;
}

/// log(a / b) to nine digits, for positive, normal numbers.
inline Doubles rough_log(Doubles a, Doubles b) {
  // a = 2^n * m, with m near b. The difference of their bits gives n with a bias of 1023.
  const auto power = (a.bits() - b.bits() + Doubles(1.5).bits()) >> 52;
  const Doubles n = Doubles::from_bits(power | Doubles(0x1p52).bits()) - (0x1p52 + 1023);
  const Doubles m = Doubles::from_bits(a.bits() - ((power - 1023) << 52));
  const Doubles s = (m - b) / (m + b);
  constexpr double atanh_series[] = {2.0 / 11, 2.0 / 9, 2.0 / 7, 2.0 / 5, 2.0 / 3, 2};
  return n * 0.6931471805599453 + s * polynomial(s * s, atanh_series);
}

inline Floats log_odds(Floats x) {
  const Floats usual = in_doubles(x, [](Doubles wide) { return rough_log(wide, 1 - wide); });
  const auto is_inside = (x > 0) & (x < 1);
  return (~is_inside).any() ? where(is_inside, usual, log(x) - log(1 - x)) : usual;
}

/// To nine digits. erfinv(x) / x is smooth in w = -log(1 - x^2), and further out in its root
/// (Giles, 2010). The polynomials interpolate it at Chebyshev's nodes, for w up to 5 and up
/// to 36.3.
inline Doubles rough_erfinv(Doubles x) {
  constexpr double middle[] = {1.23465771145e-10,  4.34062680385e-10, -1.08617612716e-08,
                               1.65036440412e-08,  4.78689708456e-07, -3.42626620973e-06,
                               -4.99600011014e-06, 2.18264125216e-04, -1.25270795736e-03,
                               -4.17732508046e-03, 2.46640276749e-01, 1.50140935175e+00};
  constexpr double tail[] = {
      -1.40191917202e-10, -1.28271774303e-09, 9.13297252252e-09, 3.19230042594e-09,
      -1.04084575995e-07, 1.83859701181e-07,  1.01009905509e-07, -8.13235110868e-07,
      2.12040092456e-06,  -5.22143248663e-06, 1.07704678729e-05, -1.84898732277e-05,
      3.39970870285e-05,  -8.48649068267e-05, 2.58412431659e-04, -7.25032311199e-04,
      9.61946996014e-04,  1.00976985571e+00,  3.96598851689e+00};
  const Doubles w = rough_log(1, (1 - x) * (1 + x));
  const Doubles usual = x * polynomial(w - 2.5, middle);
  const auto is_usual = abs(x) < 0.9966;
  if (!(~is_usual).any()) return usual;
  const Doubles at_edge = x * where(abs(x) == 1, __builtin_inf(), Doubles(__builtin_nan("")));
  return where(is_usual, usual, where(abs(x) < 1, x * polynomial(sqrt(w) - 4.125, tail), at_edge));
}

inline Floats erfinv(Floats x) {
  return in_doubles(x, [](Doubles wide) { return rough_erfinv(wide); });
}

[[gnu::noinline]] inline Doubles erfinv(Doubles x) {
  // One step of Halley's method triples the digits.
  const Doubles target = abs(x);
  const Doubles y = rough_erfinv(target);
  const Doubles miss = where(target < 0.5, erf(y) - target, (1 - target) - erfc(y));
  const Doubles step = miss * exp(y * y) * 0.886226925452758;
  return copysign(where(target < 1, y - step / (1 + y * step), y), x);
}

/// An argument is raised by this much, after which as many terms of an asymptotic series give
/// twelve digits.
inline constexpr int gamma_shift = 6;

/// The sum of B(2k) * weight(2k) / x^2k.
template <class Weight>
Doubles bernoulli_series(Doubles inverse, const Weight& weight) {
  Doubles sum = 0;
#pragma GCC unroll 8
  for (int k = gamma_shift; k > 0; --k) {
    sum = (sum + static_cast<double>(special::bernoulli[k - 1]) * weight(2 * k)) *
          (inverse * inverse);
  }
  return sum;
}

/// x (x + 1) (x + 2) and so on, which the shift takes out of gamma, and its derivative.
struct RisingFactorial {
  explicit RisingFactorial(Doubles x) : value(x), slope(1) {
    for (int k = 1; k < gamma_shift; ++k) {
      slope = slope * (x + k) + value;
      value = value * (x + k);
    }
  }

  Doubles value;
  Doubles slope;
};

/// Pi times x, less a multiple of pi.
inline Doubles half_turns(Doubles x) { return 3.141592653589793 * (x - round(x)); }

/// A result above this keeps nine of those twelve digits.
inline constexpr double gamma_floor = 1e-3;

[[gnu::noinline, gnu::flatten]] inline Floats lgamma(Floats narrow) {
  return in_doubles(narrow, [](Doubles x) {
    const Doubles positive = where(x < 0, 1 - x, x);
    const Doubles far = positive + gamma_shift;
    const Doubles series = bernoulli_series(1 / far, [](int n) { return 1.0 / (n * (n - 1)); });
    Doubles y = (far - 0.5) * log(far) - far + far * series -
                log(RisingFactorial(positive).value * 0.3989422804014327);
    if ((x < 0).any()) y = where(x < 0, -log(abs(sin(half_turns(x))) / 3.141592653589793) - y, y);
    // The zeros at 1 and 2 are the logarithms of common factorials.
    const auto is_zero = (x == 1) | (x == 2);
    return where(is_zero, 0,
                 mended(y, where(is_zero, 0, Doubles(gamma_floor)), x, special::lgamma));
  });
}

[[gnu::noinline, gnu::flatten]] inline Floats digamma(Floats narrow) {
  return in_doubles(narrow, [](Doubles x) {
    const Doubles positive = where(x < 0, 1 - x, x);
    const Doubles inverse = 1 / (positive + gamma_shift);
    const RisingFactorial rising(positive);
    Doubles y = log(positive + gamma_shift) - 0.5 * inverse - rising.slope / rising.value -
                bernoulli_series(inverse, [](int n) { return 1.0 / n; });
    if ((x < 0).any()) y = where(x < 0, y - 3.141592653589793 / tan(half_turns(x)), y);
    return mended(y, gamma_floor, x, special::digamma);
  });
}

/// Hurwitz's zeta function, by Euler and Maclaurin's formula, for x above zero.
[[gnu::noinline]] inline Doubles zeta(int s, Doubles x) {
  const auto power = [s](Doubles base) {
    Doubles result = base;
    for (int i = 1; i < s; ++i) result = result * base;
    return result;
  };
  Doubles sum = 0;
  for (int k = 0; k < gamma_shift + s; ++k) sum = sum + power(1 / (x + k));
  const Doubles far = x + (gamma_shift + s);
  const Doubles inverse = 1 / far;
  Doubles series = far * (1.0 / (s - 1)) + 0.5;
  Doubles factor = inverse * (0.5 * s);
#pragma GCC unroll 8
  for (int k = 1; k <= gamma_shift; ++k) {
    series = series + factor * static_cast<double>(special::bernoulli[k - 1]);
    const double growth = (s + 2 * k - 1) * (s + 2 * k) * (1.0 / ((2 * k + 1) * (2 * k + 2)));
    factor = factor * (inverse * inverse * growth);
  }
  return sum + series * power(inverse);
}

/// The order is the same in all lanes.
[[gnu::noinline, gnu::flatten]] inline Floats polygamma(Floats order, Floats narrow) {
  const double n = order.first();
  // The work here grows with the square of the order.
  if (!(n >= 1 && n <= 16)) return by_lanes(special::polygamma, order, narrow);
  const int s = static_cast<int>(n) + 1;
  const double sign = s % 2 == 0 ? 1 : -1;
  double scale = sign;
  for (int i = 2; i < s; ++i) scale *= i;
  return in_doubles(narrow, [=](Doubles x) {
    const Doubles first = zeta(s, where(x < 0, x - floor(x), x));
    Doubles sum = first;
    if ((x < 0).any())
      sum = where(x < 0, sum + sign * (zeta(s, ceil(x) - x) - zeta(s, 1 - x)), sum);
    return mended(scale * sum, abs(scale * first) * gamma_floor, x,
                  [=](double one) { return special::polygamma(n, one); });
  });
}

inline Doubles lgamma(Doubles x) { return by_lanes(special::lgamma, x); }
inline Doubles digamma(Doubles x) { return by_lanes(special::digamma, x); }
inline Doubles polygamma(Doubles n, Doubles x) { return by_lanes(special::polygamma, n, x); }

/// The order of the derivative is the same in all lanes.
[[gnu::noinline]] inline Floats derivative_of(const Bessel& function, Floats n, Floats narrow) {
  return in_doubles(narrow,
                    [&](Doubles x) { return function(static_cast<int>(n.first()), x, true); });
}

inline Doubles derivative_of(const Bessel& function, Doubles n, Doubles x) {
  return function(static_cast<int>(n.first()), x, false);
}

template <class T>
Vec<T> i0_derivative(Vec<T> n, Vec<T> x) {
  return derivative_of({0, false, special::i0}, n, x);
}

template <class T>
Vec<T> i0e_derivative(Vec<T> n, Vec<T> x) {
  return derivative_of({0, true, special::i0e}, n, x);
}

template <class T>
Vec<T> i1e_derivative(Vec<T> n, Vec<T> x) {
  return derivative_of({1, true, special::i1e}, n, x);
}

// These are rare enough to take one lane at a time in both types.

template <class T>
Vec<T> erfcx_derivative(std::type_identity_t<Vec<T>> n, Vec<T> x) {
  return by_lanes(special::erfcx, n, x);
}

template <class T>
Vec<T> gamma_slope(Vec<T> concentration, Vec<T> x) {
  return by_lanes(special::gamma_slope, concentration, x);
}

template <class T>
Vec<T> log_normal_cdf(Vec<T> x) {
  return by_lanes(special::log_ndtr, x);
}

template <class T>
Vec<T> rare_quantile(Vec<T> p) {
  return by_lanes(special::rare_quantile, p);
}

}  // namespace retape::cpu_backend::RETAPE_ISA
