#pragma once

#include <cstdint>

#include "loops/strided_rows.h"
#include "retape/ranges/metric.h"

// Distances between the points of two sets and their gradients, for one thread.

namespace retape::cpu_backend {

/// The forward takes at most this many points of each set in one call.
inline constexpr int64_t points_in_tile = 128;

/// The backward takes at most this many points of `a`, and this many of their coordinates.
inline constexpr int64_t points_in_band = 32;
inline constexpr int64_t coordinates_in_tile = 512;

/// How many doubles of scratch a call needs.
inline constexpr int64_t distance_scratch = 1 << 16;

template <class T>
struct PointPairs {
  StridedRows<const T> a;
  StridedRows<const T> b;
  int64_t rows;     ///< the points of `a`
  int64_t columns;  ///< the points of `b`
  int64_t width;
  ranges::Metric metric;
};

/// A number for each pair, in any strides.
template <class T>
struct PairValues {
  const T* first;
  int64_t row_stride;
  int64_t column_stride;
};

template <class T>
struct DistanceLoops {
  void (*forward)(StridedRows<T> out, const PointPairs<T>& pairs, double* scratch);
  /// Writes the gradient of `a`.
  void (*backward)(StridedRows<T> out, const PointPairs<T>& pairs, const PairValues<T>& grad,
                   const PairValues<T>& distances, double* scratch);
};

}  // namespace retape::cpu_backend
