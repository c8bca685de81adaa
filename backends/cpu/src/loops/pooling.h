#pragma once

#include <cstdint>

#include "retape/pooling/windows.h"

// The inner loops of pooling, over contiguous (planes, rows, columns, depth).

namespace retape::cpu_backend {

using pooling::Span;

struct PoolAxis : pooling::Axis {
  const Span* spans;  ///< one for each output
};

struct Pooling {
  PoolAxis rows;
  PoolAxis columns;
  int64_t planes;
  int64_t depth;
  int64_t divisor;  ///< of every average, unless 0
};

/// Some rows of what a loop writes, counted through all its planes.
struct RowRange {
  int64_t begin;
  int64_t end;
};

template <class T>
struct PoolLoops {
  /// With a window in each lane. For a depth of 1, undilated rows, and a stride of 1 or 2 along
  /// them.
  void (*max_along_rows)(T* out, int32_t* positions, const T* in, const Pooling& config, RowRange);

  // In the rest the vectors lie along the depth, and only `max` takes a dilation.

  void (*max)(T* out, int32_t* positions, const T* in, const Pooling& config, RowRange);
  void (*max_backward)(T* input_grad, const T* grad, const int32_t* positions,
                       const Pooling& config, RowRange);
  void (*average)(T* out, const T* in, const Pooling& config, RowRange);
  void (*average_backward)(T* input_grad, const T* grad, const Pooling& config, RowRange);
};

}  // namespace retape::cpu_backend
