#pragma once

#include "loops/pooling.h"
#include "loops/simd/vec.h"

// Walks that the pooling loops share.

namespace retape::cpu_backend::RETAPE_ISA {

/// Calls `body(row, plane, its row in that plane)` for planes of `height` rows.
template <class Body>
void for_each_plane_row(RowRange range, int64_t height, const Body& body) {
  int64_t plane = range.begin / height;
  int64_t y = range.begin % height;
  for (int64_t row = range.begin; row < range.end; ++row) {
    body(row, plane, y);
    if (++y == height) y = 0, ++plane;
  }
}

/// Calls `body.operator()<K...>(start, rest...)` for groups of vectors that cover `depth`, where K
/// numbers the vectors of a group. They share the cost of the short loops over a window.
template <class V, class Body>
void for_each_vector_group(int64_t depth, const Body& body) {
  int64_t i = 0;
  for (; i + 4 * V::lanes <= depth; i += 4 * V::lanes) body.template operator()<0, 1, 2, 3>(i);
  if (i + 2 * V::lanes <= depth) {
    body.template operator()<0, 1>(i);
    i += 2 * V::lanes;
  }
  for_each_vector<V>(depth - i,
                     [&](int64_t j, auto... rest) { body.template operator()<0>(i + j, rest...); });
}

/// The run of undilated windows that cover an element of the input, along one dim.
struct Covering {
  /// Elements must be visited in increasing order, starting from 0.
  void move_to(const PoolAxis& axis, int64_t element) {
    if (element == 0) first = end = 0;
    while (end < axis.output && axis.spans[end].first <= element) ++end;
    while (first < end && axis.spans[first].end <= element) ++first;
  }

  int64_t first = 0;
  int64_t end = 0;
};

/// Sets each vector of the input's gradient to the sum, over the windows that cover it, of
/// `window(row, column, position)(offset, rest...)`. `position` is the element's in its plane, and
/// `offset` the vector's in the output.
template <class T, class Window>
void collect_gradients(T* input_grad, const Pooling& config, RowRange range, const Window& window) {
  using V = Vec<T>;
  const int64_t depth = config.depth;
  Covering rows;
  Covering columns;
  for_each_plane_row(range, config.rows.input, [&](int64_t line, int64_t plane, int64_t y) {
    rows.move_to(config.rows, y);
    T* out = input_grad + line * config.columns.input * depth;
    for (int64_t x = 0; x < config.columns.input; ++x, out += depth) {
      columns.move_to(config.columns, x);
      for_each_vector_group<V>(depth, [&]<int... K>(int64_t i, auto... rest) {
        V sums[sizeof...(K)] = {};
        for (int64_t row = rows.first; row < rows.end; ++row) {
          const int64_t start = (plane * config.rows.output + row) * config.columns.output;
          for (int64_t column = columns.first; column < columns.end; ++column) {
            const auto share = window(row, column, y * config.columns.input + x);
            const int64_t offset = (start + column) * depth + i;
            ((sums[K] = sums[K] + share(offset + K * V::lanes, rest...)), ...);
          }
        }
        (sums[K].store(out + i + K * V::lanes, rest...), ...);
      });
    }
  });
}

/// Calls `body(offset in the output, offset of the input's plane, rows' span, columns' span)` for
/// each window.
template <class Body>
void for_each_window(const Pooling& config, RowRange range, const Body& body) {
  const int64_t plane_size = config.rows.input * config.columns.input * config.depth;
  for_each_plane_row(range, config.rows.output, [&](int64_t line, int64_t plane, int64_t row) {
    const Span& ys = config.rows.spans[row];
    for (int64_t column = 0; column < config.columns.output; ++column) {
      body((line * config.columns.output + column) * config.depth, plane * plane_size, ys,
           config.columns.spans[column]);
    }
  });
}

}  // namespace retape::cpu_backend::RETAPE_ISA
