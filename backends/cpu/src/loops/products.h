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
  /// If so, it is as ProductLoops::pack leaves it, and the strides only lead to whole panels.
  bool is_packed = false;
};

/// A deeper product is summed in parts, and its addend joins the first of them.
inline constexpr int64_t deepest_block = 256;

/// out (rows, columns) = a (rows, depth) @ b (depth, columns) + addend
template <class T>
struct MatrixProduct {
  StridedRows<T> out;
  StridedMatrix<T> a;
  StridedMatrix<T> b;
  StridedRows<const T> addend;  ///< may be `out`, or null; a bias has a stride of 0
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

  int64_t panel_width;
  /// Whether `multiply` would begin by packing `b`.
  bool (*packs_b)(const MatrixProduct<T>& product);
  /// Copies `b` as panels of `depth` contiguous rows. The last panel takes its whole width too.
  void (*pack)(const MatrixProduct<T>& product, T* packed);
};

}  // namespace retape::cpu_backend
