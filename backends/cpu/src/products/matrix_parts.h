#pragma once

#include <algorithm>

#include "isa.h"
#include "loops/products.h"
#include "products/gemm.h"

// The parts of a product, as the plugin's own register-blocked loops take them.

namespace retape::cpu_backend {

/// With less work than this, a thread spends longer fetching operands from another core's cache.
inline constexpr int64_t blocked_work_per_thread = int64_t{1} << 19;

/// Threads that share the rows get multiples of this, which is a whole band.
inline constexpr int64_t rows_in_unit = 2;

/// What ProductLoops::pack has written at `first`.
template <class T>
StridedMatrix<T> packed_matrix(const T* first, int64_t depth) {
  return {first, float_loops<T>().products->panel_width, depth, true};
}

/// One product of the stack.
template <class T>
MatrixProduct<T> one_of(const Product& product, int64_t index) {
  const auto matrix = [&](const Matrices& x) -> StridedMatrix<T> {
    return {static_cast<const T*>(x.data) + index * x.stack_stride, x.row_stride, x.column_stride};
  };
  const StridedMatrix<T> b = matrix(product.b);
  const int64_t start = index * product.rows * product.columns;
  StridedRows<const T> addend{static_cast<const T*>(product.bias), 0};
  if (product.addend) addend = {static_cast<const T*>(product.addend) + start, product.columns};
  return {.out = {static_cast<T*>(product.result) + start, product.columns},
          .a = matrix(product.a),
          .b = product.b_is_packed ? packed_matrix(b.first, product.depth) : b,
          .addend = addend,
          .rows = product.rows,
          .columns = product.columns,
          .depth = product.depth};
}

template <class T>
MatrixProduct<T> rows_of(MatrixProduct<T> part, int64_t first, int64_t last) {
  part.out.first += first * part.out.stride;
  part.a.first += first * part.a.row_stride;
  part.addend.first += first * part.addend.stride;
  part.rows = std::min(last, part.rows) - first;
  return part;
}

template <class T>
MatrixProduct<T> columns_of(MatrixProduct<T> part, int64_t first, int64_t last) {
  part.out.first += first;
  part.b.first += first * part.b.column_stride;
  if (part.addend.first) part.addend.first += first;
  part.columns = std::min(last, part.columns) - first;
  return part;
}

}  // namespace retape::cpu_backend
