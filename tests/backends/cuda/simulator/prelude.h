#pragma once

// CUDA's built-ins, for a kernel compiled for the host. It includes no standard header, since
// one would take longer to compile than the kernel does.

#include "interface.h"

#define RETAPE_ENTRY(name, ...)                                                    \
  extern "C" [[gnu::visibility("default")]] constinit const simulator::Entry name{ \
      simulator::signature<__VA_ARGS__>(), simulator::run<__VA_ARGS__>,            \
      sizeof(__VA_ARGS__::Arguments), retape::gpu::max_threads};

namespace simulator {

template <class Kernel>
constexpr const char* signature() {
  return __PRETTY_FUNCTION__;
}

template <class Kernel>
void run(const void* arguments) {
  Kernel::run(*static_cast<const typename Kernel::Arguments*>(arguments));
}

}  // namespace simulator

#define __device__
#define __host__
#define __forceinline__ inline
#define __noinline__ __attribute__((noinline))
#define __shared__ static  // blocks run one after another
#define __syncthreads() simulator_barrier(__LINE__)

#define __syncwarp() static_cast<void>(simulator_match(~0U, 0, __LINE__))
#define __match_any_sync(mask, value) simulator_match(mask, value, __LINE__)
#define __shfl_sync(mask, value, lane) simulator_shuffle(mask, value, lane, __LINE__)
#define __nanosleep(nanoseconds) simulator_sleep(__LINE__)

#define __syncthreads_or(predicate) simulator_any(predicate, __LINE__)
inline bool simulator_any(bool predicate, int line) {
  static bool any;
  simulator_barrier(line);
  any = false;
  simulator_barrier(line);
  if (predicate) any = true;
  simulator_barrier(line);
  return any;
}

inline int __popc(unsigned bits) { return __builtin_popcount(bits); }

inline void __threadfence() {}
inline void __threadfence_system() {}

// Threads take turns only at barriers, so plain code is atomic.
#define SIMULATOR_ATOMICS(T)                \
  inline T atomicAdd(T* address, T value) { \
    const T old = *address;                 \
    *address = old + value;                 \
    return old;                             \
  }
SIMULATOR_ATOMICS(int)
SIMULATOR_ATOMICS(unsigned)
SIMULATOR_ATOMICS(unsigned long long)
SIMULATOR_ATOMICS(float)
SIMULATOR_ATOMICS(double)

#define SIMULATOR_EXCHANGE(T)                           \
  inline T atomicCAS(T* address, T expected, T value) { \
    const T old = *address;                             \
    if (old == expected) *address = value;              \
    return old;                                         \
  }
SIMULATOR_EXCHANGE(int)
SIMULATOR_EXCHANGE(unsigned)
SIMULATOR_EXCHANGE(unsigned long long)

inline unsigned __umulhi(unsigned a, unsigned b) {
  return static_cast<unsigned long long>(a) * b >> 32;
}
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
  return static_cast<unsigned __int128>(a) * b >> 64;
}

// An exact function is only declared, under the C library's name for its type.
#define SIMULATOR_UNARY(name)       \
  float name(float) asm(#name "f"); \
  double name(double) asm(#name);
#define SIMULATOR_BINARY(name)             \
  float name(float, float) asm(#name "f"); \
  double name(double, double) asm(#name);

// CUDA promises the others only to within a few units in the last place.
#define SIMULATOR_BLURRED(name, of_float, of_double)                             \
  inline float name(float x) { return simulator_blur_float(of_float(x), x, 1); } \
  inline double name(double x) { return simulator_blur_double(of_double(x), x, 1); }
#define SIMULATOR_INEXACT(name) SIMULATOR_BLURRED(name, __builtin_##name##f, __builtin_##name)
#define SIMULATOR_OWN(name) SIMULATOR_BLURRED(name, simulator_##name, simulator_##name)
#define SIMULATOR_INEXACT_BINARY(name)                            \
  inline float name(float x, float y) {                           \
    return simulator_blur_float(__builtin_##name##f(x, y), x, y); \
  }                                                               \
  inline double name(double x, double y) {                        \
    return simulator_blur_double(__builtin_##name(x, y), x, y);   \
  }

#pragma GCC visibility push(default)
// clang-format off
SIMULATOR_UNARY(sqrt) SIMULATOR_UNARY(fabs)
SIMULATOR_UNARY(floor) SIMULATOR_UNARY(ceil) SIMULATOR_UNARY(trunc)
SIMULATOR_UNARY(rint) SIMULATOR_UNARY(round)
SIMULATOR_BINARY(fmod) SIMULATOR_BINARY(copysign) SIMULATOR_BINARY(fmax) SIMULATOR_BINARY(fmin)
SIMULATOR_BINARY(nextafter)
float fma(float, float, float) asm("fmaf");
double fma(double, double, double) asm("fma");
float ldexp(float, int) asm("ldexpf");
double ldexp(double, int) asm("ldexp");
int ilogb(double) asm("ilogb");
#pragma GCC visibility pop
SIMULATOR_INEXACT(exp) SIMULATOR_INEXACT(exp2) SIMULATOR_INEXACT(expm1) SIMULATOR_INEXACT(cbrt)
SIMULATOR_INEXACT(log) SIMULATOR_INEXACT(log2) SIMULATOR_INEXACT(log10) SIMULATOR_INEXACT(log1p)
SIMULATOR_INEXACT(sin) SIMULATOR_INEXACT(cos) SIMULATOR_INEXACT(tan)
SIMULATOR_INEXACT(asin) SIMULATOR_INEXACT(acos) SIMULATOR_INEXACT(atan)
SIMULATOR_INEXACT(sinh) SIMULATOR_INEXACT(cosh) SIMULATOR_INEXACT(tanh)
SIMULATOR_INEXACT(asinh) SIMULATOR_INEXACT(acosh) SIMULATOR_INEXACT(atanh)
SIMULATOR_INEXACT(erf) SIMULATOR_INEXACT(erfc) SIMULATOR_INEXACT(lgamma) SIMULATOR_INEXACT(tgamma)
SIMULATOR_INEXACT_BINARY(pow) SIMULATOR_INEXACT_BINARY(atan2) SIMULATOR_INEXACT_BINARY(hypot)
SIMULATOR_OWN(erfinv) SIMULATOR_OWN(sinpi) SIMULATOR_OWN(cospi)

inline bool isnan(float x) { return __builtin_isnan(x); }
inline bool isnan(double x) { return __builtin_isnan(x); }
// clang-format on
inline bool isinf(float x) { return __builtin_isinf(x); }
inline bool isinf(double x) { return __builtin_isinf(x); }
inline bool signbit(float x) { return __builtin_signbit(x); }
inline bool signbit(double x) { return __builtin_signbit(x); }
