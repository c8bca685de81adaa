#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#if defined(__AVX2__)
#include <immintrin.h>
#endif

#ifndef RETAPE_ISA
#define RETAPE_ISA baseline
#endif

// Everything in this folder lives in the namespace of the instruction set that it is built for.

namespace retape::cpu_backend::RETAPE_ISA {

#if defined(__AVX512F__)
inline constexpr int vector_bytes = 64;
#elif defined(__AVX2__)
inline constexpr int vector_bytes = 32;
#else
inline constexpr int vector_bytes = 16;
#endif

/// Used instead of std::min, of which the linker would keep one copy for all instruction sets,
/// possibly one with instructions that the processor lacks.
constexpr int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }

template <class T, int Lanes>
struct RawVector {
  using Type [[gnu::vector_size(Lanes * sizeof(T))]] = T;
};

/// One register of numbers of 4 or 8 bytes. A plain number converts to it, in every lane.
template <class T>
struct Vec {
  static constexpr int lanes = vector_bytes / sizeof(T);
  using Element = T;
  using Integer = std::conditional_t<sizeof(T) == 4, int32_t, int64_t>;
  using Raw = typename RawVector<T, lanes>::Type;
  using RawInteger = typename RawVector<Integer, lanes>::Type;

  struct Mask {
    RawInteger raw;

    void store(bool* out, int64_t count = lanes) const {
      const auto bytes = __builtin_convertvector(raw, typename RawVector<int8_t, lanes>::Type) & 1;
      __builtin_memcpy(out, &bytes, count);
    }
    /// A bit for each four bytes.
    uint32_t words() const {
#if defined(__AVX512F__)
      return _mm512_movepi32_mask(reinterpret_cast<__m512i>(raw));
#elif defined(__AVX2__)
      return _mm256_movemask_ps(reinterpret_cast<__m256>(raw));
#else
      uint32_t all = 0;
      for (int lane = 0; lane < lanes; ++lane) all |= (raw[lane] & 1U) << (lane * sizeof(T) / 4);
      return all;
#endif
    }
    /// The first lane that is set, or `lanes`.
    int first() const { return __builtin_ctz(words() | 1U << vector_bytes / 4) / (sizeof(T) / 4); }
    bool any() const { return words() != 0; }
    friend Mask operator&(Mask a, Mask b) { return {a.raw & b.raw}; }
    friend Mask operator|(Mask a, Mask b) { return {a.raw | b.raw}; }
    friend Mask operator^(Mask a, Mask b) { return {a.raw ^ b.raw}; }
    friend Mask operator~(Mask a) { return {~a.raw}; }
  };

  Vec() = default;
  Vec(Raw lanes_of_numbers) : raw(lanes_of_numbers) {}
  template <class Number>
    requires std::is_arithmetic_v<Number>
  Vec(Number value) : raw(static_cast<T>(value) - Raw{}) {}

  static Vec load(const T* in) {
    Raw loaded;
    __builtin_memcpy(&loaded, in, sizeof(Raw));
    return loaded;
  }
  void store(T* out) const { __builtin_memcpy(out, &raw, sizeof(Raw)); }

  /// These two touch only the first `count` elements, 1 to `lanes`. The other lanes load as zero.
  static Vec load(const T* in, int64_t count) {
#if defined(__AVX512F__)
    return reinterpret_cast<Raw>(_mm512_maskz_loadu_epi32(words_of(count), in));
#elif defined(__AVX2__)
    const auto mask = reinterpret_cast<__m256i>(below(count).raw);
    return reinterpret_cast<Raw>(_mm256_maskload_epi32(reinterpret_cast<const int*>(in), mask));
#else
    Raw loaded = {};
    for (int lane = 0; lane < count; ++lane) loaded[lane] = in[lane];
    return loaded;
#endif
  }
  void store(T* out, int64_t count) const {
#if defined(__AVX512F__)
    _mm512_mask_storeu_epi32(out, words_of(count), reinterpret_cast<__m512i>(raw));
#else
    // AVX2's masked store is microcoded on AMD, and slower than a store for each bit of the count.
    if (count == lanes) return store(out);
    store_part<lanes / 2>(raw, out, count);
#endif
  }

  /// 0, 1, 2 and so on.
  static RawInteger lane_numbers() {
    return []<int... Lane>(std::integer_sequence<int, Lane...>) {
      return RawInteger{Lane...};
    }(std::make_integer_sequence<int, lanes>());
  }
  static Mask below(int64_t count) { return {lane_numbers() < static_cast<Integer>(count)}; }

  /// Lane i of the result is lane `source(i)` of this vector followed by `next`.
  template <auto source>
  Vec shuffled(Vec next = 0) const {
    return [&]<int... Lane>(std::integer_sequence<int, Lane...>) -> Vec {
      return __builtin_shufflevector(raw, next.raw, source(Lane)...);
    }(std::make_integer_sequence<int, lanes>());
  }

  RawInteger bits() const { return reinterpret_cast<RawInteger>(raw); }
  static Vec from_bits(RawInteger bits) { return reinterpret_cast<Raw>(bits); }
  T first() const { return raw[0]; }

  /// Keeps the compiler from loading a vector anew for each instruction that uses it.
  Vec in_register() const {
    Raw held = raw;
#if defined(__AVX2__)
    asm("" : "+v"(held));
#endif
    return held;
  }

  friend Vec operator-(Vec a) { return -a.raw; }
  friend Vec operator+(Vec a, Vec b) { return a.raw + b.raw; }
  friend Vec operator-(Vec a, Vec b) { return a.raw - b.raw; }
  friend Vec operator*(Vec a, Vec b) { return a.raw * b.raw; }
  friend Mask operator==(Vec a, Vec b) { return {a.raw == b.raw}; }
  friend Mask operator!=(Vec a, Vec b) { return {a.raw != b.raw}; }
  friend Mask operator<(Vec a, Vec b) { return {a.raw < b.raw}; }
  friend Mask operator<=(Vec a, Vec b) { return {a.raw <= b.raw}; }
  friend Mask operator>(Vec a, Vec b) { return {a.raw > b.raw}; }
  friend Mask operator>=(Vec a, Vec b) { return {a.raw >= b.raw}; }
  friend Vec where(Mask mask, Vec a, Vec b) { return mask.raw ? a.raw : b.raw; }
  friend Vec conj(Vec a) { return a; }
  friend Vec sgn(Vec a) { return where(a > 0, 1, where(a < 0, -1, 0)); }
  friend Mask isnan(Vec a) { return {a.raw != a.raw}; }  // NOLINT(misc-redundant-expression)

  friend Vec operator/(Vec a, Vec b) {
    if constexpr (std::is_integral_v<T>) {
      // The division instruction traps on a divisor of zero, which unused lanes hold, and when the
      // lowest integer is divided by -1.
      const Vec divisor = where((b == 0) | (b == -1), 1, b);
      if constexpr (sizeof(T) == 8) {
        constexpr T limit = T{1} << 53;
        if (((a >= limit) | (a <= -limit)).any()) return where(b == -1, -a, a.raw / divisor.raw);
      }
      // Only doubles divide a vector at a time. A quotient that is not whole lies at least 1 / a of
      // its size from a whole number, so below that limit rounding never takes it there.
      using Wide = typename RawVector<double, lanes>::Type;
      const Wide quotient =
          __builtin_convertvector(a.raw, Wide) / __builtin_convertvector(divisor.raw, Wide);
      return where(b == -1, -a, __builtin_convertvector(quotient, Raw));
    } else {
      return a.raw / b.raw;
    }
  }

  Raw raw;

 private:
  template <int Half>
  [[gnu::always_inline]] static void store_part(typename RawVector<T, 2 * Half>::Type values,
                                                T* out, int64_t count) {
    typename RawVector<T, Half>::Type halves[2];
    __builtin_memcpy(halves, &values, sizeof(values));
    if ((count & Half) != 0) {
      __builtin_memcpy(out, halves, sizeof(halves[0]));
      halves[0] = halves[1];
      out += Half;
    }
    if constexpr (Half > 1) store_part<Half / 2>(halves[0], out, count);
  }

  static uint16_t words_of(int64_t count) { return (1U << (count * (sizeof(T) / 4))) - 1; }
};

// Shifts of integers, by counts from 0 to `last_bit`.
// clang-format off
template <class T> Vec<T> last_bit(Vec<T> /*of*/) { return 8 * sizeof(T) - 1; }
template <class T> Vec<T> operator<<(Vec<T> a, Vec<T> count) { return a.raw << count.raw; }
template <class T> Vec<T> operator>>(Vec<T> a, Vec<T> count) { return a.raw >> count.raw; }
// clang-format on

/// Calls `body(i)` for each whole vector in `count` elements, then `body(i, rest)` if some are
/// left. Passing `rest...` on to load and store lets one body serve both.
template <class V, class Body>
[[gnu::always_inline, gnu::flatten]] inline void for_each_vector(int64_t count, const Body& body) {
  int64_t i = 0;
  for (; i + V::lanes <= count; i += V::lanes) body(i);
  if constexpr (V::lanes > 1) {
    if (i < count) body(i, count - i);
  }
}

template <int Distance>
constexpr int lane_across(int lane) {
  return lane ^ Distance;
}

/// Folds the first `count` lanes pairwise into lane 0. With all lanes, each holds the result.
template <class V, int Half = V::lanes / 2, class Combine, class... Count>
[[gnu::always_inline]] inline V fold_lanes(V v, const Combine& combine, Count... count) {
  if constexpr (Half == 0) {
    return v;
  } else {
    V folded = combine(v, v.template shuffled<lane_across<Half>>());
    ((folded = where(V::below(count - Half), folded, v)), ...);
    return fold_lanes<V, Half / 2>(folded, combine, count...);
  }
}

}  // namespace retape::cpu_backend::RETAPE_ISA
