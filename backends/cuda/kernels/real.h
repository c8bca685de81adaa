#pragma once

#include "elements.h"
#include "exact.h"
#include "libm.h"
#include "retape/pointwise/bessel.h"
#include "retape/pointwise/tails.h"
#include "retape/sampling/gamma_slope.h"
#include "special.h"

// The pointwise vocabulary for real numbers. They are wrapped in Value so that a literal in an
// expression converts to their precision, and does not promote them to double.

namespace retape::gpu {

template <class T>
struct Value;

/// A mask carries its value type, so that `where` can take two literals.
template <class T>
struct Mask {
  bool raw;

  bool any() const { return raw; }
  friend Mask operator&(Mask a, Mask b) { return {a.raw && b.raw}; }
  friend Mask operator|(Mask a, Mask b) { return {a.raw || b.raw}; }
  friend Mask operator^(Mask a, Mask b) { return {a.raw != b.raw}; }
  friend Mask operator~(Mask a) { return {!a.raw}; }
  friend Value<T> where(Mask mask, Value<T> a, Value<T> b) { return mask.raw ? a : b; }
};

template <class T>
struct Value {
  /// Integer arithmetic must wrap, so it is done in an unsigned type, where overflow is defined.
  using Wrapping = typename Nth<is_float<T> ? 0 : sizeof(T) / 4, T, unsigned, Uint64>::Type;

  template <class Number>
  Value(Number number) : raw(static_cast<T>(number)) {}

  Wrapping wrapping() const { return static_cast<Wrapping>(raw); }

  friend Value operator-(Value a) { return is_float<T> ? -1 * a.wrapping() : 0 - a.wrapping(); }
  friend Value operator+(Value a, Value b) { return a.wrapping() + b.wrapping(); }
  friend Value operator-(Value a, Value b) { return a.wrapping() - b.wrapping(); }
  friend Value operator*(Value a, Value b) { return a.wrapping() * b.wrapping(); }
  friend Value operator/(Value a, Value b) {
    if (!is_float<T> && (b.raw == 0 || b.raw == -1)) return b.raw == 0 ? a : -a;
    return a.raw / b.raw;
  }
  friend Mask<T> operator==(Value a, Value b) { return {a.raw == b.raw}; }
  friend Mask<T> operator!=(Value a, Value b) { return {a.raw != b.raw}; }
  friend Mask<T> operator<(Value a, Value b) { return {a.raw < b.raw}; }
  friend Mask<T> operator<=(Value a, Value b) { return {a.raw <= b.raw}; }
  friend Mask<T> operator>(Value a, Value b) { return {a.raw > b.raw}; }
  friend Mask<T> operator>=(Value a, Value b) { return {a.raw >= b.raw}; }
  friend Value conj(Value a) { return a; }
  friend Value sgn(Value a) { return (a.raw > 0) - (a.raw < 0); }

  T raw;
};

template <class T>
concept Float = is_float<T>;
template <class T>
concept Integer = same<T, int> || same<T, Int64>;

// clang-format off
#define RETAPE_FROM(name, function) \
  template <Float T, class... More> \
  Value<T> name(Value<T> x, More... more) { return function(x.raw, more.raw...); }
#define RETAPE_AS_IN_CUDA(name) RETAPE_FROM(name, ::name)
#define RETAPE_EXACT(name) RETAPE_FROM(name, exact::name)

RETAPE_FROM(abs, ::fabs)
RETAPE_FROM(round, ::rint)
RETAPE_EXACT(pow) RETAPE_EXACT(exp2) RETAPE_EXACT(log2) RETAPE_EXACT(log10) RETAPE_EXACT(hypot)
RETAPE_AS_IN_CUDA(sqrt)  RETAPE_AS_IN_CUDA(exp)   RETAPE_AS_IN_CUDA(expm1) RETAPE_AS_IN_CUDA(fmod)
RETAPE_AS_IN_CUDA(log)   RETAPE_AS_IN_CUDA(log1p) RETAPE_AS_IN_CUDA(atan2) RETAPE_AS_IN_CUDA(lgamma)
RETAPE_AS_IN_CUDA(sin)   RETAPE_AS_IN_CUDA(cos)   RETAPE_AS_IN_CUDA(tan)
RETAPE_AS_IN_CUDA(asin)  RETAPE_AS_IN_CUDA(acos)  RETAPE_AS_IN_CUDA(atan)
RETAPE_AS_IN_CUDA(sinh)  RETAPE_AS_IN_CUDA(cosh)  RETAPE_AS_IN_CUDA(tanh)
RETAPE_AS_IN_CUDA(asinh) RETAPE_AS_IN_CUDA(acosh) RETAPE_AS_IN_CUDA(atanh)
RETAPE_AS_IN_CUDA(erf)   RETAPE_AS_IN_CUDA(erfc)  RETAPE_AS_IN_CUDA(erfinv)
RETAPE_AS_IN_CUDA(floor) RETAPE_AS_IN_CUDA(ceil)  RETAPE_AS_IN_CUDA(trunc)
RETAPE_AS_IN_CUDA(copysign) RETAPE_AS_IN_CUDA(nextafter)
RETAPE_FROM(log_normal_cdf, pointwise::scalar::log_ndtr<Libm>)
RETAPE_FROM(rare_quantile, pointwise::scalar::rare_quantile<Libm>)
RETAPE_FROM(gamma_slope, sampling::gamma_slope<Libm>)

#define RETAPE_DERIVATIVES(name) \
  template <Float T, class N> \
  Value<T> name##_derivative(N n, Value<T> x) { \
    return pointwise::scalar::name<Libm>(static_cast<int>(Value<T>(n).raw), x.raw); \
  }
RETAPE_DERIVATIVES(i0) RETAPE_DERIVATIVES(i0e) RETAPE_DERIVATIVES(i1e) RETAPE_DERIVATIVES(erfcx)

template <Float T> Mask<T> isnan(Value<T> x) { return {static_cast<bool>(::isnan(x.raw))}; }
template <Float T> Mask<T> isinf(Value<T> x) { return {static_cast<bool>(::isinf(x.raw))}; }
template <Float T> Mask<T> signbit(Value<T> x) { return {::copysign(T{1}, x.raw) < 0}; }
template <Float T> Value<T> digamma(Value<T> x) { return special::digamma(x.raw); }
template <Float T, class N>
Value<T> polygamma(N n, Value<T> x) { return special::polygamma(Value<T>(n).raw, x.raw); }

template <Integer T> Mask<T> isnan(Value<T> /*x*/) { return {false}; }
template <Integer T> Mask<T> isinf(Value<T> /*x*/) { return {false}; }
template <Integer T> Value<T> operator~(Value<T> a) { return ~a.raw; }
template <Integer T> Value<T> operator&(Value<T> a, Value<T> b) { return a.raw & b.raw; }
template <Integer T> Value<T> operator|(Value<T> a, Value<T> b) { return a.raw | b.raw; }
template <Integer T> Value<T> operator^(Value<T> a, Value<T> b) { return a.raw ^ b.raw; }
template <Integer T> Value<T> operator<<(Value<T> a, Value<T> b) { return a.wrapping() << b.raw; }
template <Integer T> Value<T> operator>>(Value<T> a, Value<T> b) { return a.raw >> b.raw; }
template <Integer T> Value<T> last_bit(Value<T> /*of*/) { return 8 * sizeof(T) - 1; }
template <Integer T> Value<T> abs(Value<T> a) { return a.raw < 0 ? -a : a; }
template <Integer T> Value<T> floor(Value<T> a) { return a; }
template <Integer T> Value<T> ceil(Value<T> a) { return a; }
template <Integer T> Value<T> trunc(Value<T> a) { return a; }
template <Integer T> Value<T> round(Value<T> a) { return a; }
template <Integer T> Value<T> fmod(Value<T> a, Value<T> b) { return a - a / b * b; }
// clang-format on

template <Integer T>
Value<T> pow(Value<T> base, Value<T> exponent) {
  if (exponent.raw < 0 && base.raw != 1 && base.raw != -1) return 0;
  Value<T> result = 1;
  for (T rest = exponent.raw < 0 ? exponent.raw & 1 : exponent.raw; rest != 0; rest >>= 1) {
    if ((rest & 1) != 0) result = result * base;
    base = base * base;
  }
  return result;
}

}  // namespace retape::gpu
