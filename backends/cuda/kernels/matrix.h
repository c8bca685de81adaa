#pragma once

#include "complex.h"
#include "grid.h"
#include "linalg_arguments.h"

namespace retape::gpu {

// clang-format off
template <Float T> T real_part(Value<T> x) { return x.raw; }
template <Float T> T imag_part(Value<T> /*x*/) { return 0; }
// clang-format on
inline double real_part(Complex z) { return z.x(); }
inline double imag_part(Complex z) { return z.y(); }

/// One of a batch of matrices that are stored by columns.
template <int DType>
struct Matrix {
  using Number = Value<Computed<DType>>;

  Matrix(void* batch, Int64 number, int rows, int columns)
      : first(static_cast<Element<DType>*>(batch) + number * rows * columns), rows(rows) {}

  Number operator()(int row, int column) const {
    return convert<Computed<DType>>(first[column * rows + row]);
  }

  void set(int row, int column, Number value) const {
    first[column * rows + row] = convert<Element<DType>>(value.raw);
  }

  void swap_in_column(int column, int row, int other_row) const {
    const Number held = (*this)(row, column);
    set(row, column, (*this)(other_row, column));
    set(other_row, column, held);
  }

  Element<DType>* first;
  int rows;
};

}  // namespace retape::gpu
