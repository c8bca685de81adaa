#pragma once

#include "grid.h"

namespace retape::gpu {

/// Sums the gradient rows that share an index, without atomics. After sorting, such rows form a
/// run. The first pass sums fixed-size pieces of each run and the second adds up the pieces, so
/// that a frequent index does not keep one thread busy for long.
template <int DType, int SecondPass>
struct EmbeddingBackward {
  using Arguments = EmbeddingArguments;
  using T = Element<DType>;
  static constexpr Int64 piece = 32;

  static void run(const Arguments& a) {
    const auto sorted = [&](Int64 i) { return a.indices[a.order[i]]; };
    for_each_index(a.count * a.width, [&](Int64 cell) {
      const Int64 first = cell / a.width;
      const Int64 column = cell % a.width;
      const Int64 index = sorted(first);
      const bool starts_run = first == 0 || sorted(first - 1) != index;
      const Int64 next_piece = (first / piece + 1) * piece;
      T* pieces = static_cast<T*>(a.pieces);
      if constexpr (SecondPass == 0) {
        if (!starts_run && first % piece != 0) return;
        T sum = 0;
        for (Int64 i = first; i < smaller(next_piece, a.count) && sorted(i) == index; ++i) {
          sum += static_cast<const T*>(a.grad)[a.order[i] * a.width + column];
        }
        pieces[cell] = sum;
      } else {
        if (!starts_run || index < 0 || index >= a.rows) return;
        T sum = pieces[cell];
        for (Int64 i = next_piece; i < a.count && sorted(i) == index; i += piece) {
          sum += pieces[i * a.width + column];
        }
        static_cast<T*>(a.weight_grad)[index * a.width + column] = sum;
      }
    });
  }
};

}  // namespace retape::gpu
