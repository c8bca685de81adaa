#pragma once

#include "loops/prefetch.h"
#include "loops/simd/vec.h"
#include "loops/strided_rows.h"

// Products of matrices that are in the cache, a register-sized patch of the result at a time.

namespace retape::cpu_backend::RETAPE_ISA {

/// The size of a patch: as many accumulators as fit while leaving registers for the operands.
inline constexpr int patch_rows = 6;
inline constexpr int patch_vectors = vector_bytes == 64 ? 4 : 2;

/// out = a @ b + addend. Elements of `a` are read one by one, so it can have any strides.
template <class T, bool ListsRowsOfB = false, bool Prefetches = false>
struct TileProduct {
  using V = Vec<T>;
  static constexpr int64_t panel_width = patch_vectors * V::lanes;

  StridedRows<T> out;
  const T* a;
  int64_t a_row_stride;
  int64_t a_depth_stride;
  StridedRows<const T> b;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  StridedRows<const T> addend = {};      ///< may be `out`, or null
  int64_t b_panel_stride = panel_width;  ///< from one panel of columns to the next
  const int64_t* b_offsets = nullptr;    ///< with ListsRowsOfB: to each row, instead of a stride
  Prefetch* prefetch = nullptr;          ///< with Prefetches: lines to fetch meanwhile

  [[gnu::noinline]] void run() const {
    int64_t row = 0;
    // Eight remaining rows run as two bands of four. A band of two has too few independent sums to
    // hide the latency of a multiply-add.
    for (; rows - row >= patch_rows && rows - row != 8; row += patch_rows) band<patch_rows>(row);
    for (; row + 4 <= rows; row += 4) band<4>(row);
    for (; row + 2 <= rows; row += 2) band<2>(row);
    if (row < rows) band<1>(row);
  }

 private:
  template <int Rows>
  [[gnu::noinline, gnu::flatten]] void band(int64_t row) const {
    const T* terms = b.first;
    int64_t column = 0;
    for (; column + panel_width <= columns; column += panel_width, terms += b_panel_stride) {
      patch<Rows, patch_vectors>(row, column, terms);
    }
    if constexpr (patch_vectors > 2) {
      if (column + 2 * V::lanes <= columns) {
        patch<Rows, 2>(row, column, terms);
        column += 2 * V::lanes;
        terms += 2 * V::lanes;
      }
    }
    const int64_t left = columns - column;
    if (left > V::lanes) {
      patch<Rows, 2>(row, column, terms, left - V::lanes);
    } else if (left > 0) {
      patch<Rows, 1>(row, column, terms, left);
    }
  }

  /// `rest` is how many lanes the last vector of each row has, if it may not be whole.
  template <int Rows, int Vectors, class... Rest>
  [[gnu::always_inline]] void patch(int64_t row, int64_t column, const T* terms,
                                    Rest... rest) const {
    const auto load = [&](const T* line, int vector) {
      const T* at = line + vector * V::lanes;
      return vector == Vectors - 1 ? V::load(at, rest...) : V::load(at);
    };
    V sums[Rows * Vectors];
#pragma GCC unroll 24
    for (V& sum : sums) sum = 0;
    const T* factors = a + row * a_row_stride;
    Prefetch ahead = Prefetches ? *prefetch : Prefetch{};
#pragma GCC unroll 2
    for (int64_t k = 0; k < depth; ++k, factors += a_depth_stride) {
      // At this pace the lines arrive without holding up the loads of the product.
      if (Prefetches && k % 2 == 0 && ahead.next != ahead.end) {
        __builtin_prefetch((ahead.next++)->address, 0, 2);
      }
      const T* line = terms + (ListsRowsOfB ? b_offsets[k] : k * b.stride);
#pragma GCC unroll 24
      for (int i = 0; i < Rows * Vectors; ++i) {
        sums[i] = sums[i] + V(factors[i / Vectors * a_row_stride]) * load(line, i % Vectors);
      }
    }
    if constexpr (Prefetches) *prefetch = ahead;
    if (addend.first) {
      const T* corner = addend.first + row * addend.stride + column;
#pragma GCC unroll 24
      for (int i = 0; i < Rows * Vectors; ++i) {
        sums[i] = sums[i] + load(corner + i / Vectors * addend.stride, i % Vectors);
      }
    }
    T* const corner = out.first + row * out.stride + column;
    const int64_t stride = out.stride;
#pragma GCC unroll 24
    for (int i = 0; i < Rows * Vectors; ++i) {
      T* cell = corner + i / Vectors * stride + i % Vectors * V::lanes;
      i % Vectors == Vectors - 1 ? sums[i].store(cell, rest...) : sums[i].store(cell);
    }
  }
};

}  // namespace retape::cpu_backend::RETAPE_ISA
