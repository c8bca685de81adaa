#pragma once

#include <cstdint>

// Loops over stacks of tiny matrices, for one thread. Each lane of a vector works on a matrix of
// its own, so a result does not depend on the other matrices or on its place in the stack.

namespace retape::cpu_backend {

/// The longest side of a square matrix that these loops take.
inline constexpr int64_t longest_side_in_lanes = 16;
/// No operand or result may have more elements in one matrix.
inline constexpr int64_t most_elements_in_lanes = longest_side_in_lanes * longest_side_in_lanes;

/// Matrices in any strides.
template <class T>
struct StridedStack {
  const T* first;
  int64_t stack_stride;
  int64_t row_stride;
  int64_t column_stride;
};

/// `count` times: out (rows, columns) = a (rows, depth) @ b (depth, columns). `out` is contiguous.
template <class T>
struct StackProduct {
  T* out;
  StridedStack<T> a;
  StridedStack<T> b;
  int64_t count;
  int64_t rows;
  int64_t columns;
  int64_t depth;
};

/// The first matrix that failed and the position on its diagonal, from 1. Zero is success.
struct StackFailure {
  int64_t matrix = 0;
  int64_t position = 0;
};

/// But for `multiply`, these take what the kernels of the same names take.
template <class T>
struct StackLoops {
  void (*multiply)(const StackProduct<T>& product);
  StackFailure (*cholesky)(T* a, int64_t side, int64_t count);
  StackFailure (*lu)(T* a, int32_t* pivots, int64_t side, int64_t count);
};

}  // namespace retape::cpu_backend
