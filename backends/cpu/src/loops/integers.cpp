#include <concepts>

#include "loops/function_loops.h"
#include "loops/simd/vec.h"
#include "loops/tables.h"

// The rest of the pointwise vocabulary, for vectors of integers.
namespace retape::cpu_backend::RETAPE_ISA {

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

void add_integer_loops(VectorLoops& loops) {
  add_function_loops<Vec<int32_t>, pointwise::exact>(loops.int32s);
  add_function_loops<Vec<int64_t>, pointwise::exact>(loops.int64s);
}

}  // namespace retape::cpu_backend::RETAPE_ISA
