#pragma once

#include <sleef.h>

#include "loops/simd/vec.h"

// SLEEF's functions for this instruction set, under one name for both types.

namespace retape::cpu_backend::RETAPE_ISA::sleef {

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

#define RETAPE_FROM_SLEEF(name, ulp)                              \
  template <class T, class... More>                               \
  Vec<T> name(Vec<T> x, More... more) {                           \
    if constexpr (sizeof(T) == sizeof(float)) {                   \
      return RETAPE_SLEEF_FLOATS(name, ulp)(x.raw, more.raw...);  \
    } else {                                                      \
      return RETAPE_SLEEF_DOUBLES(name, ulp)(x.raw, more.raw...); \
    }                                                             \
  }

// One large argument makes SLEEF's usual sin, cos and tan reduce all lanes in another way, so a
// result's last bit would depend on its neighbours, and on how threads and tiles cut a tensor.
// SLEEF's deterministic versions are as fast, but only with a fused multiply-add.
#if defined(__AVX512F__)
#define RETAPE_SLEEF_DETERMINISTIC _u10avx512f
#elif defined(__AVX2__)
#define RETAPE_SLEEF_DETERMINISTIC _u10avx2
#endif

#ifdef RETAPE_SLEEF_DETERMINISTIC
#define RETAPE_PERIODIC_FROM_SLEEF(name)                     \
  RETAPE_FROM_SLEEF(finz_##name, RETAPE_SLEEF_DETERMINISTIC) \
  template <class T>                                         \
  Vec<T> name(Vec<T> x) {                                    \
    return finz_##name(x);                                   \
  }
#else
#define RETAPE_PERIODIC_FROM_SLEEF(name)                                                \
  namespace usual {                                                                     \
  RETAPE_FROM_SLEEF(name, _u10)                                                         \
  }                                                                                     \
  template <class T>                                                                    \
  Vec<T> name(Vec<T> x) {                                                               \
    constexpr T limit = sizeof(T) == sizeof(float) ? 125 : 15;                          \
    if (!(~((x < limit) & (x > -limit))).any()) return usual::name(x);                  \
    for (int i = 0; i < x.lanes; ++i) x.raw[i] = usual::name(Vec<T>(x.raw[i])).first(); \
    return x;                                                                           \
  }
#endif

RETAPE_FROM_SLEEF(exp, _u10)
RETAPE_FROM_SLEEF(exp2, _u10)
RETAPE_FROM_SLEEF(expm1, _u10)
RETAPE_FROM_SLEEF(log, _u10)
RETAPE_FROM_SLEEF(log2, _u10)
RETAPE_FROM_SLEEF(log10, _u10)
RETAPE_FROM_SLEEF(log1p, _u10)
RETAPE_FROM_SLEEF(pow, _u10)
RETAPE_PERIODIC_FROM_SLEEF(sin)
RETAPE_PERIODIC_FROM_SLEEF(cos)
RETAPE_PERIODIC_FROM_SLEEF(tan)
RETAPE_FROM_SLEEF(asin, _u10)
RETAPE_FROM_SLEEF(acos, _u10)
RETAPE_FROM_SLEEF(atan, _u10)
RETAPE_FROM_SLEEF(atan2, _u10)
RETAPE_FROM_SLEEF(sinh, _u10)
RETAPE_FROM_SLEEF(cosh, _u10)
RETAPE_FROM_SLEEF(tanh, _u10)
RETAPE_FROM_SLEEF(asinh, _u10)
RETAPE_FROM_SLEEF(acosh, _u10)
RETAPE_FROM_SLEEF(atanh, _u10)
RETAPE_FROM_SLEEF(erf, _u10)
RETAPE_FROM_SLEEF(erfc, _u15)
RETAPE_FROM_SLEEF(hypot, _u05)
RETAPE_FROM_SLEEF(floor, )
RETAPE_FROM_SLEEF(ceil, )
RETAPE_FROM_SLEEF(trunc, )
RETAPE_FROM_SLEEF(rint, )
RETAPE_FROM_SLEEF(fmod, )
RETAPE_FROM_SLEEF(nextafter, )

}  // namespace retape::cpu_backend::RETAPE_ISA::sleef
