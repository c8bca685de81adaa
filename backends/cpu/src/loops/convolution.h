#pragma once

#include <cstdint>

#include "loops/strided_rows.h"

// The inner loops of direct convolution, for one thread. Their vectors run along the positions in
// an image, so any number of channels fills them.

namespace retape::cpu_backend {

/// A rectangle of evenly spaced elements in an image, and a gapless place for them in a plane.
template <class T>
struct Sampling {
  StridedRows<T> image;
  int64_t step;  ///< between the elements of one of the image's rows
  StridedRows<T> plane;
  int64_t rows;
  int64_t columns;
};

/// A matrix whose rows are contiguous, and may lie anywhere or overlap.
template <class T>
struct ListedRows {
  const T* base;
  const int64_t* offsets;
  int64_t count;
  int64_t length;
};

/// A matrix in any strides.
template <class T>
struct Factors {
  const T* first;
  int64_t row_stride;
  int64_t column_stride;
  int64_t rows;
};

template <class T>
struct ConvolutionLoops {
  void (*copy_to_plane)(const Sampling<T>& sampling);
  void (*add_to_image)(const Sampling<T>& sampling);
  /// Writes a @ b to `out`, or adds it.
  void (*multiply)(StridedRows<T> out, const Factors<T>& a, const ListedRows<T>& b, bool adds);
  /// Adds a @ transpose(b) to `out`.
  void (*add_dots)(StridedRows<T> out, StridedRows<const T> a, int64_t rows,
                   const ListedRows<T>& b);
};

}  // namespace retape::cpu_backend
