#pragma once

#include <sleef.h>

#include "vector/vec.h"

// The functions of the pointwise vocabulary, for vectors of float and double.

namespace retape::cpu_backend::RETAPE_ISA {

using Floats = Vec<float>;
using Doubles = Vec<double>;

#if defined(__AVX512F__)
#define RETAPE_SLEEF_FLOATS(name, ulp) Sleef_##name##f16##ulp
#define RETAPE_SLEEF_DOUBLES(name, ulp) Sleef_##name##d8##ulp
#elif defined(__AVX2__)
#define RETAPE_SLEEF_FLOATS(name, ulp) Sleef_##name##f8##ulp
#define RETAPE_SLEEF_DOUBLES(name, ulp) Sleef_##name##d4##ulp
#else
#define RETAPE_SLEEF_FLOATS(name, ulp) Sleef_##name##f4##ulp
#define RETAPE_SLEEF_DOUBLES(name, ulp) Sleef_##name##d2##ulp
#endif

#define RETAPE_FROM_SLEEF(name, ulp)                                             \
  inline Floats name(Floats x) { return RETAPE_SLEEF_FLOATS(name, ulp)(x.raw); } \
  inline Doubles name(Doubles x) { return RETAPE_SLEEF_DOUBLES(name, ulp)(x.raw); }

RETAPE_FROM_SLEEF(log, _u10)
RETAPE_FROM_SLEEF(sin, _u10)
RETAPE_FROM_SLEEF(cos, _u10)

inline Doubles exp(Doubles x) { return RETAPE_SLEEF_DOUBLES(exp, _u10)(x.raw); }
inline Doubles tanh(Doubles x) { return RETAPE_SLEEF_DOUBLES(tanh, _u10)(x.raw); }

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

// Inline and branch-free, unlike SLEEF's, since nets spend their pointwise time in these two.
inline Floats exp(Floats x) {
  // Results that round to zero are not computed, as underflow is slow and masks are full of -inf.
  const auto vanishes = x < -103.98F;
  const ExpParts parts(where(vanishes, 0, where(x > 89, 89, x)));
  // Two factors reach both the subnormal numbers and infinity.
  const auto half = parts.power >> 1;
  const Floats scaled = (1 + parts.fraction) * ExpParts::two_to(half);
  return where(vanishes, 0, scaled * ExpParts::two_to(parts.power - half));
}

inline Floats tanh(Floats x) {
  const Floats magnitude = copysign(x, Floats(1));
  const ExpParts parts(2 * where(magnitude > 10, 10, magnitude));
  const Floats scale = ExpParts::two_to(parts.power);
  const Floats exp_minus_one = scale * parts.fraction + (scale - 1);
  return copysign(exp_minus_one / (exp_minus_one + 2), x);
}

}  // namespace retape::cpu_backend::RETAPE_ISA
