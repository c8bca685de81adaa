#pragma once

#include "loops/simd/square.h"
#include "loops/simd/vec.h"

// Moves tiny matrices to and from arrays of vectors, in which each lane holds one matrix.

namespace retape::cpu_backend::RETAPE_ISA {

/// Reads `size` adjacent elements of each of `count` matrices. The other lanes are zero, and the
/// vectors are `step` apart.
template <class T>
[[gnu::noinline, gnu::flatten]] void load_lanes(Vec<T>* elements, const T* first, int64_t stride,
                                                int64_t size, int64_t count, int64_t step = 1) {
  using V = Vec<T>;
  for_each_transposed<V>(
      count, size,
      [=](int64_t matrix, int64_t i, auto... rest) {
        return V::load(first + matrix * stride + i, rest...);
      },
      [=](int64_t i, int64_t /*matrix*/, V v, auto... /*rest*/) { elements[i * step] = v; });
}

/// Writes the first `count` lanes as matrices of `size` adjacent elements.
template <class T>
[[gnu::noinline, gnu::flatten]] void store_lanes(T* first, int64_t stride, const Vec<T>* elements,
                                                 int64_t size, int64_t count, int64_t step = 1) {
  using V = Vec<T>;
  for_each_transposed<V>(
      size, count,
      [=](int64_t i, int64_t /*matrix*/, auto... /*rest*/) { return elements[i * step]; },
      [=](int64_t matrix, int64_t i, V v, auto... rest) {
        v.store(first + matrix * stride + i, rest...);
      });
}

/// from - a * b with the product rounded. A fused multiply-add would leave a remainder where one
/// row is a multiple of another, and so hide that a matrix is singular.
template <class V>
V minus_product(V from, V a, V b) {
  return from - (a * b).in_register();
}

template <class V>
void swap_lanes(typename V::Mask lanes, V& a, V& b) {
  const V held = a;
  a = where(lanes, b, held);
  b = where(lanes, held, b);
}

/// In matrices that are stored by columns, swaps `row` with the later one that each lane names.
template <class V>
void swap_rows_in_lanes(V* a, int64_t rows, int64_t columns, int64_t row, V named) {
  for (int64_t other = row + 1; other < rows; ++other) {
    const auto swaps = named == other;
    if (!swaps.any()) continue;
    for (V* column = a; column < a + columns * rows; column += rows) {
      swap_lanes(swaps, column[row], column[other]);
    }
  }
}

}  // namespace retape::cpu_backend::RETAPE_ISA
