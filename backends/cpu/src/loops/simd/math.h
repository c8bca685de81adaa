#pragma once

#include "loops/portable/special_functions.h"
#include "loops/simd/sleef_math.h"

// The functions of the pointwise vocabulary, for vectors of float and double.

namespace retape::cpu_backend::RETAPE_ISA {

using Floats = Vec<float>;
using Doubles = Vec<double>;

using sleef::acos;
using sleef::asin;
using sleef::atan;
using sleef::atan2;
using sleef::atanh;
using sleef::ceil;
using sleef::cos;
using sleef::erf;
using sleef::erfc;
using sleef::exp;
using sleef::exp2;
using sleef::expm1;
using sleef::floor;
using sleef::hypot;
using sleef::log;
using sleef::log10;
using sleef::log2;
using sleef::nextafter;
using sleef::sin;
using sleef::tan;
using sleef::tanh;
using sleef::trunc;

template <class T>
Vec<T> sqrt(Vec<T> x) {
#pragma omp simd
  for (int lane = 0; lane < Vec<T>::lanes; ++lane) {
    x.raw[lane] = sizeof(T) == 4 ? __builtin_sqrtf(x.raw[lane]) : __builtin_sqrt(x.raw[lane]);
  }
  return x;
}

template <class T>
Vec<T> copysign(Vec<T> magnitude, Vec<T> sign) {
  const auto sign_bit = Vec<T>(-0.0).bits();
  return Vec<T>::from_bits((magnitude.bits() & ~sign_bit) | (sign.bits() & sign_bit));
}

template <class T>
typename Vec<T>::Mask signbit(Vec<T> x) {
  return {x.bits() < 0};
}

template <class T>
Vec<T> abs(Vec<T> x) {
  return Vec<T>::from_bits(x.bits() & ~Vec<T>(-0.0).bits());
}

template <class T>
auto isinf(Vec<T> x) {
  return abs(x) == __builtin_inf();
}

template <class T>
Vec<T> round(Vec<T> x) {
  return sleef::rint(x);
}

/// A function of doubles, one lane at a time. Out of line, since the calls cost far more.
template <class T, class... More>
[[gnu::noinline]] Vec<T> by_lanes(double (*function)(double, More...), Vec<T> x, auto... more) {
  for (int lane = 0; lane < Vec<T>::lanes; ++lane) {
    x.raw[lane] = static_cast<T>(function(x.raw[lane], more.raw[lane]...));
  }
  return x;
}

// SLEEF overflows early in these, so numbers near the limit go to libm.
#define RETAPE_SLEEF_BELOW(name, float_limit, double_limit)                              \
  template <class T>                                                                     \
  Vec<T> name(Vec<T> x) {                                                                \
    const auto far = abs(x) > (sizeof(T) == sizeof(float) ? float_limit : double_limit); \
    const Vec<T> usual = sleef::name(x);                                                 \
    return far.any() ? where(far, by_lanes(special::name, x), usual) : usual;            \
  }

RETAPE_SLEEF_BELOW(log1p, 1e37, 1e306)
RETAPE_SLEEF_BELOW(sinh, 88.0, 709.0)
RETAPE_SLEEF_BELOW(cosh, 88.0, 709.0)
RETAPE_SLEEF_BELOW(asinh, 1e18, 1e153)
RETAPE_SLEEF_BELOW(acosh, 1e18, 1e153)

template <class T>
Vec<T> pow(Vec<T> a, Vec<T> b) {
  const Vec<T> usual = sleef::pow(a, b);
  return isinf(usual).any() ? where(isinf(usual), by_lanes(special::pow, a, b), usual) : usual;
}

template <class T>
Vec<T> fmod(Vec<T> a, Vec<T> b) {
  const bool huge_quotient = ((abs(a) > abs(b) * 1e30) & (b != 0)).any();
  return huge_quotient ? by_lanes(special::fmod, a, b) : sleef::fmod(a, b);
}

/// exp(x) as 2^power * (1 + fraction), for x within the range of float's exponents.
struct ExpParts {
  explicit ExpParts(Floats x) {
    // Adding 1.5 * 2^23 rounds to a whole number and leaves it in the low bits.
    const Floats shift = 0x1.8p23F;
    const Floats shifted = x * 1.44269504F + shift;
    const Floats n = shifted - shift;
    power = shifted.bits() - shift.bits();
    // ln 2 in two parts, the first so short that its product with n is exact.
    const Floats r = x - n * 0x1.62e4p-1F - n * 0x1.7f7d1cp-20F;
    // Taylor's series is enough, since |r| <= ln(2) / 2. Its terms are paired to shorten the chain.
    const Floats r2 = r * r;
    const Floats high = (1.0 / 24 + r * (1.0 / 120)) + r2 * (1.0 / 720 + r * (1.0 / 5040));
    fraction = r + r2 * ((0.5 + r * (1.0 / 6)) + r2 * high);
  }

  static Floats two_to(Floats::RawInteger exponent) {
    return Floats::from_bits((exponent + 127) << 23);
  }

  Floats::RawInteger power;
  Floats fraction;
};

// Inline and branch-free, unlike SLEEF's, since nets spend their pointwise time in these.
inline Floats exp_up_to_89(Floats x) {
  // Results that round to zero are not computed, as underflow is slow and masks are full of -inf.
  const auto vanishes = x < -103.98F;
  const ExpParts parts(where(vanishes, 0, x));
  // Two factors reach both the subnormal numbers and infinity.
  const auto half = parts.power >> 1;
  const Floats scaled = (1 + parts.fraction) * ExpParts::two_to(half);
  return where(vanishes, 0, scaled * ExpParts::two_to(parts.power - half));
}

inline Floats exp(Floats x) { return exp_up_to_89(where(x > 89, 89, x)); }
inline Floats decay(Floats x) { return exp_up_to_89(-abs(x)); }

inline Floats expm1(Floats x) {
  const ExpParts parts(where(x < -20, -20, where(x > 89, 89, x)));
  // Computed at half scale and doubled, because 2^power itself can overflow when the result does
  // not.
  const Floats half_scale = ExpParts::two_to(parts.power - 1);
  return where(abs(x) < 1e-20F, x, 2 * (half_scale * parts.fraction + (half_scale - 0.5F)));
}

inline Floats log1p(Floats x) {
  // 1 + x = 2^n * (1 + f), where 1 + f is within a factor sqrt(2) of one. f comes from x itself,
  // whose low digits the sum loses, by way of 4 / 2^n, which is always a normal float.
  const auto power = ((1 + x).bits() - Floats(0.70710678F).bits()) >> 23;
  const Floats n = __builtin_convertvector(power, Floats::Raw);
  const Floats scale = ExpParts::two_to(2 - power);
  const Floats f = x * scale * 0.25F + (scale * 0.25F - 1);
  // log(1 + f) = 2 atanh(s), by its series.
  const Floats s = f / (2 + f);
  const Floats z = s * s;
  const Floats rest = z * (2.0 / 3 + z * (2.0 / 5 + z * (2.0 / 7 + z * (2.0 / 9))));
  const Floats result = n * 0.69314718F + (f - s * (f - rest));
  const Floats at_edge = where(x < -1, __builtin_nan(""), where(x < 0, -__builtin_inf(), x));
  return where((x > -1) & (x != 0) & (x < __builtin_inf()), result, at_edge);
}

/// Beyond this magnitude gelu's tail is no longer a normal float, and the bell curve is taken as
/// zero.
inline constexpr float bell_reach = 13.15F;

// exp(-x * x / 2) within that reach. It has its own polynomial, because it takes most of gelu's
// time and needs none of exp's handling of overflow and underflow.
inline Floats bell_curve(Floats x) {
  // exp would magnify the rounding error of x * x. The square of x's leading twelve bits is exact,
  // and the remainder is added separately.
  const Floats head = Floats::from_bits(x.bits() & ~0xfff);
  const Floats square = head * head;
  // The result is 2^n * exp(-u / 2). The shift leaves n's biased exponent in the low bits.
  const Floats shift = 0x1.8p23F + 127;
  const Floats shifted = square * -0.72134752F + shift;
  const Floats n = shifted - shift;
  const Floats u = square + n * 0x1.62e4p0F + (x - head) * (x + head) + n * 0x1.7f7d1cp-19F;
  const Floats high =
      0.12499994F +
      u * (-0.020833127F + u * (0.0026046273F + u * (-0.0002615807F + u * 2.1016624e-05F)));
  return (1 + u * (-0.5F + u * high)) * Floats::from_bits(shifted.bits() << 23);
}

inline Floats bell_curve_times(Floats x) {
  return where(abs(x) > bell_reach, 0, x * bell_curve(x));
}

inline Floats normal_cdf(Floats x) {
  // The tail beyond a, over the bell curve there: a minimax ratio with a relative error of 1e-8.
  const Floats a = abs(x);
  const Floats top =
      0.5F + a * (0.4347684F + a * (0.18060628F + a * (0.039742023F + a * 0.0039824354F)));
  const Floats higher = 1.1916193F + a * (0.46252555F + a * (0.0996261F + a * 0.009982336F));
  const Floats ratio = top / (1 + a * (1.6674216F + a * higher));
  const Floats tail = where(a > bell_reach, 0, bell_curve(x) * ratio);
  return where(x < 0, tail, 1 - tail);
}

inline Floats tanh(Floats x) {
  const Floats magnitude = abs(x);
  const ExpParts parts(2 * where(magnitude > 10, 10, magnitude));
  const Floats scale = ExpParts::two_to(parts.power);
  const Floats exp_minus_one = scale * parts.fraction + (scale - 1);
  return copysign(exp_minus_one / (exp_minus_one + 2), x);
}

}  // namespace retape::cpu_backend::RETAPE_ISA
