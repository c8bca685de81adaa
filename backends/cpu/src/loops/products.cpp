#include "loops/simd/square.h"
#include "loops/simd/vec.h"
#include "loops/tables.h"

// A matrix times a vector. Several lines go at once, to share the vector's loads and to keep
// independent sums in flight.

namespace retape::cpu_backend::RETAPE_ISA {
namespace {

constexpr int lines_at_once = 8;

template <class T>
struct MatrixVector {
  using V = Vec<T>;

  /// Leaves each line's dot product spread over the lanes of its sum.
  template <int Lines>
  static void spread_dots(V* sums, const T* first, int64_t stride, const T* vector,
                          int64_t length) {
#pragma GCC unroll 8
    for (int line = 0; line < Lines; ++line) sums[line] = 0;
    for_each_vector<V>(length, [&](int64_t i, auto... rest) {
      const V factor = V::load(vector + i, rest...);
#pragma GCC unroll 8
      for (int line = 0; line < Lines; ++line) {
        sums[line] = sums[line] + factor * V::load(first + line * stride + i, rest...);
      }
    });
  }

  /// Lane i of the result is the total of `sums[i]`, in the order in which fold_lanes adds.
  template <int Half = V::lanes / 2>
  static V totals_of(V* sums) {
    if constexpr (Half == 0) {
      return sums[0];
    } else {
#pragma GCC unroll 8
      for (int i = 0; i < Half; ++i) {
        sums[i] = sums[i].template shuffled<crossed_lane<V::lanes, Half, 0>>(sums[i + Half]) +
                  sums[i].template shuffled<crossed_lane<V::lanes, Half, 1>>(sums[i + Half]);
      }
      return totals_of<Half / 2>(sums);
    }
  }

  /// Short lines spend most of their time on folding, which many lines can share.
  template <int Lines>
  static void dot(T* out, const T* first, int64_t stride, const T* vector, int64_t length) {
    constexpr int together = smaller(Lines, lines_at_once);
    V sums[Lines];
#pragma GCC unroll 2
    for (int line = 0; line < Lines; line += together) {
      spread_dots<together>(sums + line, first + line * stride, stride, vector, length);
    }
    if constexpr (Lines >= V::lanes) {
#pragma GCC unroll 4
      for (int line = 0; line < Lines; line += V::lanes) {
        (V::load(out + line) + totals_of(sums + line)).store(out + line);
      }
    } else {
#pragma GCC unroll 8
      for (int line = 0; line < Lines; ++line) {
        out[line] += fold_lanes(sums[line], [](V a, V b) { return a + b; }).first();
      }
    }
  }

  template <int Lines>
  static void combine(T* out, const T* first, int64_t stride, const T* vector, int64_t length) {
    V factors[Lines];
#pragma GCC unroll 8
    for (int line = 0; line < Lines; ++line) factors[line] = vector[line];
    for_each_vector<V>(length, [&](int64_t i, auto... rest) {
      V sum = V::load(out + i, rest...);
#pragma GCC unroll 8
      for (int line = 0; line < Lines; ++line) {
        sum = sum + factors[line] * V::load(first + line * stride + i, rest...);
      }
      sum.store(out + i, rest...);
    });
  }

  [[gnu::flatten]] static void add_dots(T* out, const MatrixLines<T>& lines, const T* vector) {
    const auto [first, stride, count, length] = lines;
    int64_t i = 0;
    for (; V::lanes > lines_at_once && i + V::lanes <= count; i += V::lanes) {
      dot<V::lanes>(out + i, first + i * stride, stride, vector, length);
    }
    for (; i + lines_at_once <= count; i += lines_at_once) {
      dot<lines_at_once>(out + i, first + i * stride, stride, vector, length);
    }
    for (; i < count; ++i) dot<1>(out + i, first + i * stride, stride, vector, length);
  }

  [[gnu::flatten]] static void add_multiples(T* out, const MatrixLines<T>& lines, const T* vector) {
    const auto [first, stride, count, length] = lines;
    int64_t i = 0;
    for (; i + lines_at_once <= count; i += lines_at_once) {
      combine<lines_at_once>(out, first + i * stride, stride, vector + i, length);
    }
    for (; i < count; ++i) combine<1>(out, first + i * stride, stride, vector + i, length);
  }

  static void add_to(FloatLoops<T>& loops) {
    loops.add_dots = add_dots;
    loops.add_multiples = add_multiples;
  }
};

}  // namespace

void add_product_loops(VectorLoops& loops) {
  MatrixVector<float>::add_to(loops.floats);
  MatrixVector<double>::add_to(loops.doubles);
}

}  // namespace retape::cpu_backend::RETAPE_ISA
