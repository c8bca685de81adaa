#pragma once

#include "attention_loops.h"
#include "vector/vec.h"

// Products and transposes of matrices that fit the L1 cache, where a library's cost for each call
// would outweigh the work.

namespace retape::cpu_backend::RETAPE_ISA {

/// out = a @ b, or out += a @ b. Elements of `a` are read one by one, so it can have any strides.
template <class T>
struct TileProduct {
  using V = Vec<T>;

  StridedRows<T> out;
  const T* a;
  int64_t a_row_stride;
  int64_t a_depth_stride;
  StridedRows<T> b;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  bool adds;

  [[gnu::noinline]] void run() const {
    int64_t column = 0;
    if constexpr (vector_bytes == 64) {
      for (; column + 4 * V::lanes <= columns; column += 4 * V::lanes) strip<4>(column);
    }
    for (; column + 2 * V::lanes <= columns; column += 2 * V::lanes) strip<2>(column);
    for_each_vector<V>(columns - column,
                       [&](int64_t i, auto... rest) { strip<1>(column + i, rest...); });
  }

 private:
  template <int Vectors, class... Rest>
  void strip(int64_t column, Rest... rest) const {
    // As many sums as leave registers for the operands.
    constexpr int most_rows = vector_bytes == 64 && Vectors < 4 ? 8 : 6;
    int64_t row = 0;
    for (; row + most_rows <= rows; row += most_rows)
      patch<most_rows, Vectors>(row, column, rest...);
    for (; row + 4 <= rows; row += 4) patch<4, Vectors>(row, column, rest...);
    for (; row + 2 <= rows; row += 2) patch<2, Vectors>(row, column, rest...);
    if (row < rows) patch<1, Vectors>(row, column, rest...);
  }

  template <int Rows, int Vectors, class... Rest>
  [[gnu::always_inline]] void patch(int64_t row, int64_t column, Rest... rest) const {
    V sums[Rows * Vectors];
#pragma GCC unroll 24
    for (V& sum : sums) sum = 0;
    const T* factors = a + row * a_row_stride;
    const T* terms = b.first + column;
    for (int64_t k = depth; k > 0; --k, factors += a_depth_stride, terms += b.stride) {
#pragma GCC unroll 24
      for (int i = 0; i < Rows * Vectors; ++i) {
        sums[i] = sums[i] + V(factors[i / Vectors * a_row_stride]) *
                                V::load(terms + i % Vectors * V::lanes, rest...);
      }
    }
    T* const corner = out.first + row * out.stride + column;
    const int64_t stride = out.stride;
    const bool keeps = adds;
#pragma GCC unroll 24
    for (int i = 0; i < Rows * Vectors; ++i) {
      T* cell = corner + i / Vectors * stride + i % Vectors * V::lanes;
      (keeps ? V::load(cell, rest...) + sums[i] : sums[i]).store(cell, rest...);
    }
  }
};

template <int Lanes, int Half>
constexpr int interleaved(int lane) {
  return Half * Lanes / 2 + lane / 2 + lane % 2 * Lanes;
}

/// Interleaving the two halves of a square's rows, once for each bit of a lane's number, transposes
/// it.
template <class V>
[[gnu::always_inline]] inline void transpose(V (&square)[V::lanes]) {
  constexpr int half = V::lanes / 2;
#pragma GCC unroll 4
  for (int round = 0; round < __builtin_ctz(V::lanes); ++round) {
    V mixed[V::lanes];
#pragma GCC unroll 8
    for (int i = 0; i < half; ++i) {
      mixed[2 * i] = square[i].template shuffled<interleaved<V::lanes, 0>>(square[half + i]);
      mixed[2 * i + 1] = square[i].template shuffled<interleaved<V::lanes, 1>>(square[half + i]);
    }
#pragma GCC unroll 16
    for (int i = 0; i < V::lanes; ++i) square[i] = mixed[i];
  }
}

/// Reads a matrix through `load(row, column, count)`, and hands it on through
/// `store(column, row, vector)`, with zeros after the last row.
template <class V, class Load, class Store>
[[gnu::always_inline]] inline void for_each_transposed(int64_t rows, int64_t columns,
                                                       const Load& load, const Store& store) {
  for (int64_t row = 0; row < rows; row += V::lanes) {
    for (int64_t column = 0; column < columns; column += V::lanes) {
      const int64_t count = columns - column < V::lanes ? columns - column : V::lanes;
      V square[V::lanes];
#pragma GCC unroll 16
      for (int i = 0; i < V::lanes; ++i)
        square[i] = row + i < rows ? load(row + i, column, count) : 0;
      transpose(square);
#pragma GCC unroll 16
      for (int i = 0; i < V::lanes; ++i) {
        if (i < count) store(column + i, row, square[i]);
      }
    }
  }
}

}  // namespace retape::cpu_backend::RETAPE_ISA
