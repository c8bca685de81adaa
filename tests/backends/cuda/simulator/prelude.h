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

// Each function is only declared, under the C library's name for its type.
#define SIMULATOR_UNARY(name)       \
  float name(float) asm(#name "f"); \
  double name(double) asm(#name);
#define SIMULATOR_BINARY(name)             \
  float name(float, float) asm(#name "f"); \
  double name(double, double) asm(#name);
#define SIMULATOR_OWN(name)                                  \
  inline float name(float x) { return simulator_##name(x); } \
  inline double name(double x) { return simulator_##name(x); }

#pragma GCC visibility push(default)
// clang-format off
SIMULATOR_UNARY(sqrt) SIMULATOR_UNARY(cbrt) SIMULATOR_UNARY(fabs)
SIMULATOR_UNARY(exp) SIMULATOR_UNARY(exp2) SIMULATOR_UNARY(expm1)
SIMULATOR_UNARY(log) SIMULATOR_UNARY(log2) SIMULATOR_UNARY(log10) SIMULATOR_UNARY(log1p)
SIMULATOR_UNARY(sin) SIMULATOR_UNARY(cos) SIMULATOR_UNARY(tan)
SIMULATOR_UNARY(asin) SIMULATOR_UNARY(acos) SIMULATOR_UNARY(atan)
SIMULATOR_UNARY(sinh) SIMULATOR_UNARY(cosh) SIMULATOR_UNARY(tanh)
SIMULATOR_UNARY(asinh) SIMULATOR_UNARY(acosh) SIMULATOR_UNARY(atanh)
SIMULATOR_UNARY(erf) SIMULATOR_UNARY(erfc) SIMULATOR_UNARY(lgamma) SIMULATOR_UNARY(tgamma)
SIMULATOR_UNARY(floor) SIMULATOR_UNARY(ceil) SIMULATOR_UNARY(trunc)
SIMULATOR_UNARY(rint) SIMULATOR_UNARY(round)
SIMULATOR_BINARY(pow) SIMULATOR_BINARY(atan2) SIMULATOR_BINARY(fmod) SIMULATOR_BINARY(hypot)
SIMULATOR_BINARY(copysign) SIMULATOR_BINARY(fmax) SIMULATOR_BINARY(fmin)
SIMULATOR_BINARY(nextafter)
#pragma GCC visibility pop
SIMULATOR_OWN(erfinv) SIMULATOR_OWN(sinpi) SIMULATOR_OWN(cospi)

inline bool isnan(float x) { return __builtin_isnan(x); }
inline bool isnan(double x) { return __builtin_isnan(x); }
// clang-format on
inline bool isinf(float x) { return __builtin_isinf(x); }
inline bool isinf(double x) { return __builtin_isinf(x); }
inline bool signbit(float x) { return __builtin_signbit(x); }
inline bool signbit(double x) { return __builtin_signbit(x); }
