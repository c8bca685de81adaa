#pragma once

#include <cstdint>

#include "loops/strided_rows.h"

// The inner loops of matrix products, for one thread.

namespace retape::cpu_backend {

/// One of the two strides is 1.
template <class T>
struct StridedMatrix {
  const T* first;
  int64_t row_stride;
  int64_t column_stride;
};

/// out (rows, columns) = a (rows, depth) @ b (depth, columns) + bias
template <class T>
struct MatrixProduct {
  StridedRows<T> out;
  StridedMatrix<T> a;
  StridedMatrix<T> b;
  const T* bias;  ///< one value a column, or null
  int64_t rows;
  int64_t columns;
  int64_t depth;
};

template <class T>
struct ProductLoops {
  /// How many elements of scratch `multiply` needs.
  int64_t (*scratch_for)(const MatrixProduct<T>& product);
  /// Each element of the result is computed in an order that does not depend on the others. So a
  /// product can be split anywhere without changing a bit.
  void (*multiply)(const MatrixProduct<T>& product, T* scratch);
};

}  // namespace retape::cpu_backend
