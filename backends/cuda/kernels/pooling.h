#pragma once

#include "grid.h"

namespace retape::gpu {

template <int DType>
struct MaxPool {
  using Arguments = PoolArguments;
  using T = Element<DType>;

  static void run(const Arguments& a) {
    const pooling::Axis& rows = a.rows;
    const pooling::Axis& columns = a.columns;
    for_each_index(a.count, [&](Int64 i) {
      const Int64 row = i / columns.output;
      const T* plane =
          static_cast<const T*>(a.input) + row / rows.output * rows.input * columns.input;
      const pooling::Span ys = span_of(rows, row % rows.output);
      const pooling::Span xs = span_of(columns, i % columns.output);
      T best = 0;
      Int64 position = -1;
      for (Int64 y = ys.first; y < ys.end; y += rows.dilation) {
        for (Int64 x = xs.first; x < xs.end; x += columns.dilation) {
          const T value = plane[y * columns.input + x];
          if (position >= 0 && !(value > best) && !::isnan(value)) continue;
          best = value;
          position = y * columns.input + x;
        }
      }
      static_cast<T*>(a.result)[i] = best;
      a.positions[i] = static_cast<int>(position);
    });
  }
};

template <int DType>
struct MaxPoolBackward {
  using Arguments = MaxPoolBackwardArguments;
  using T = Element<DType>;

  static void run(const Arguments& a) {
    for_each_index(a.count, [&](Int64 i) {
      T* plane = static_cast<T*>(a.input_grad) + i / a.output_plane * a.input_plane;
      atomicAdd(plane + a.positions[i], static_cast<const T*>(a.grad)[i]);
    });
  }
};

}  // namespace retape::gpu
