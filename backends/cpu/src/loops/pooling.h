#pragma once

#include <cstdint>

// The inner loops of pooling, over contiguous (planes, rows, columns, depth).

namespace retape::cpu_backend {

/// The part of a window that lies in the input, along one dim.
struct Span {
  int64_t first;
  int64_t end;
  int64_t counted;  ///< its factor of an average's divisor
};

struct PoolAxis {
  int64_t input;
  int64_t output;
  int64_t size;  ///< 0 for adaptive windows, which only `spans` describes
  int64_t stride;
  int64_t padding;
  int64_t dilation;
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
  void (*max_along_rows)(T* out, int32_t* positions, const T* in, const Pooling& how, RowRange);

  // In the rest the vectors lie along the depth, and only `max` takes a dilation.

  void (*max)(T* out, int32_t* positions, const T* in, const Pooling& how, RowRange);
  void (*max_backward)(T* input_grad, const T* grad, const int32_t* positions, const Pooling& how,
                       RowRange);
  void (*average)(T* out, const T* in, const Pooling& how, RowRange);
  void (*average_backward)(T* input_grad, const T* grad, const Pooling& how, RowRange);
};

}  // namespace retape::cpu_backend
