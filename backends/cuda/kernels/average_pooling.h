#pragma once

#include "grid.h"

namespace retape::gpu {

using pooling::Span;

/// The windows that hold element `at`.
inline Span windows_over(const pooling::Axis& axis, pooling::Position at) {
  if (axis.size == 0) {
    return {at * axis.output / axis.input, ((at + 1) * axis.output + axis.input - 1) / axis.input,
            0};
  }
  const auto padded = at + axis.padding;
  const auto end = padded / axis.stride + 1;
  return {padded < axis.size ? 0 : (padded - axis.size) / axis.stride + 1,
          end > axis.output ? axis.output : end, 0};
}

/// An index into (planes, height, width, depth), taken apart.
struct Place {
  Place(Int64 i, Int64 height, Int64 width, Int64 depth)
      : plane(i / depth / width / height),
        y(i / depth / width % height),
        x(i / depth % width),
        channel(i % depth) {}

  Int64 plane;
  Int64 y;
  Int64 x;
  Int64 channel;
};

inline Int64 divisor_of(const AvgPoolArguments& a, const Span& row, const Span& column) {
  return a.divisor != 0 ? a.divisor : row.counted * column.counted;
}

template <int DType>
struct AvgPool {
  using Arguments = AvgPoolArguments;
  using T = Element<DType>;

  static void run(const Arguments& a) {
    for_each_index(a.count, [&](Int64 i) {
      const Place at(i, a.rows.output, a.columns.output, a.depth);
      const T* plane = static_cast<const T*>(a.read) +
                       at.plane * a.rows.input * a.columns.input * a.depth + at.channel;
      const Span row = span_of(a.rows, at.y, a.counts_padding);
      const Span column = span_of(a.columns, at.x, a.counts_padding);
      T sum = 0;
      for (Int64 y = row.first; y < row.end; ++y) {
        for (Int64 x = column.first; x < column.end; ++x) {
          sum += plane[(y * a.columns.input + x) * a.depth];
        }
      }
      static_cast<T*>(a.written)[i] = sum / static_cast<T>(divisor_of(a, row, column));
    });
  }
};

/// Each input element gathers the gradient from the windows that cover it, which needs no atomics.
template <int DType>
struct AvgPoolBackward {
  using Arguments = AvgPoolArguments;
  using T = Element<DType>;

  static void run(const Arguments& a) {
    for_each_index(a.count, [&](Int64 i) {
      const Place at(i, a.rows.input, a.columns.input, a.depth);
      const T* plane = static_cast<const T*>(a.read) +
                       at.plane * a.rows.output * a.columns.output * a.depth + at.channel;
      const Span down = windows_over(a.rows, at.y);
      const Span across = windows_over(a.columns, at.x);
      T sum = 0;
      for (Int64 y = down.first; y < down.end; ++y) {
        const Span row = span_of(a.rows, y, a.counts_padding);
        for (Int64 x = across.first; x < across.end; ++x) {
          const Span column = span_of(a.columns, x, a.counts_padding);
          sum += plane[(y * a.columns.output + x) * a.depth] /
                 static_cast<T>(divisor_of(a, row, column));
        }
      }
      static_cast<T*>(a.written)[i] = sum;
    });
  }
};

}  // namespace retape::gpu
