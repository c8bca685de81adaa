#include "vector/parts.h"

namespace retape::cpu_backend::RETAPE_ISA {
namespace {

/// Interleaves the lower or the upper halves of two vectors.
template <int Lanes, int Half>
constexpr int zipped_lane(int lane) {
  return Half * Lanes / 2 + lane / 2 + lane % 2 * Lanes;
}

/// A square of vectors, or with `whole` false its corner. Each round of zips moves one bit of an
/// element's row number into its column number, and one back.
template <class T, bool whole>
[[gnu::flatten]] void transpose_tile(T* out, int64_t out_stride, const T* in, int64_t in_stride,
                                     int64_t rows, int64_t columns) {
  using V = Vec<T>;
  constexpr int lanes = V::lanes;
  V tile[lanes];
#pragma GCC unroll 16
  for (int i = 0; i < lanes; ++i) {
    tile[i] = whole      ? V::load(in + i * in_stride)
              : i < rows ? V::load(in + i * in_stride, columns)
                         : V(0);
  }
#pragma GCC unroll 4
  for (int round = 0; round < __builtin_ctz(lanes); ++round) {
    V zipped[lanes];
#pragma GCC unroll 8
    for (int i = 0; i < lanes / 2; ++i) {
      zipped[2 * i] = tile[i].template shuffled<zipped_lane<lanes, 0>>(tile[i + lanes / 2]);
      zipped[2 * i + 1] = tile[i].template shuffled<zipped_lane<lanes, 1>>(tile[i + lanes / 2]);
    }
#pragma GCC unroll 16
    for (int i = 0; i < lanes; ++i) tile[i] = zipped[i];
  }
#pragma GCC unroll 16
  for (int i = 0; i < lanes; ++i) {
    if (whole) {
      tile[i].store(out + i * out_stride);
    } else if (i < columns) {
      tile[i].store(out + i * out_stride, rows);
    }
  }
}

template <class T>
void transpose(T* out, int64_t out_stride, const MatrixLines<T>& lines) {
  constexpr int64_t lanes = Vec<T>::lanes;
  for (int64_t row = 0; row < lines.count; row += lanes) {
    const int64_t rows = lines.count - row < lanes ? lines.count - row : lanes;
    for (int64_t column = 0; column < lines.length; column += lanes) {
      const int64_t columns = lines.length - column < lanes ? lines.length - column : lanes;
      T* to = out + column * out_stride + row;
      const T* from = lines.first + row * lines.stride + column;
      if (rows == lanes && columns == lanes) {
        transpose_tile<T, true>(to, out_stride, from, lines.stride, rows, columns);
      } else {
        transpose_tile<T, false>(to, out_stride, from, lines.stride, rows, columns);
      }
    }
  }
}

}  // namespace

void add_transpose_loops(VectorLoops& loops) {
  loops.floats.transpose = transpose<float>;
  loops.doubles.transpose = transpose<double>;
}

}  // namespace retape::cpu_backend::RETAPE_ISA
