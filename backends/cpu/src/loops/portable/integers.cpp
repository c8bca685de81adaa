#include <concepts>

#include "loops/function_loops.h"
#include "loops/portable/portable.h"

// The rest of the pointwise vocabulary, for vectors of integers.
namespace retape::cpu_backend::baseline {

// clang-format off
template <class T> Vec<T> operator~(Vec<T> a) { return ~a.raw; }
template <class T> Vec<T> operator&(Vec<T> a, Vec<T> b) { return a.raw & b.raw; }
template <class T> Vec<T> operator|(Vec<T> a, Vec<T> b) { return a.raw | b.raw; }
template <class T> Vec<T> operator^(Vec<T> a, Vec<T> b) { return a.raw ^ b.raw; }
template <std::integral T> Vec<T> abs(Vec<T> a) { return where(a < 0, -a, a); }
template <std::integral T> Vec<T> floor(Vec<T> a) { return a; }
template <std::integral T> Vec<T> ceil(Vec<T> a) { return a; }
template <std::integral T> Vec<T> trunc(Vec<T> a) { return a; }
template <std::integral T> Vec<T> round(Vec<T> a) { return a; }
template <std::integral T> Vec<T> fmod(Vec<T> a, Vec<T> b) { return a - a / b * b; }
template <std::integral T> auto isinf(Vec<T> /*a*/) { return Vec<T>::below(0); }
// clang-format on

/// A negative power is a fraction, cut to zero, unless the base is 1 or -1.
template <std::integral T>
Vec<T> pow(Vec<T> base, Vec<T> exponent) {
  Vec<T> result = where((exponent < 0) & (abs(base) != 1), 0, Vec<T>(1));
  exponent = where(exponent < 0, exponent & Vec<T>(1), exponent);
  for (; (exponent != 0).any(); exponent = exponent.raw >> 1, base = base * base) {
    result = where((exponent & Vec<T>(1)) != 0, result * base, result);
  }
  return result;
}

}  // namespace retape::cpu_backend::baseline

namespace retape::cpu_backend {

void add_integer_loops(FunctionLoops& for_int32, FunctionLoops& for_int64) {
  baseline::add_function_loops<baseline::Vec<int32_t>, pointwise::exact>(for_int32);
  baseline::add_function_loops<baseline::Vec<int64_t>, pointwise::exact>(for_int64);
}

}  // namespace retape::cpu_backend
