#include <algorithm>

#include "gemm.h"
#include "isa.h"
#include "loops/products.h"
#include "retape/core/memory.h"
#include "retape/core/threads.h"

// Shares a product out among threads, for the plugin's own register-blocked loops.

namespace retape::cpu_backend {
namespace {

/// With less work than this, a thread spends longer fetching operands from another core's cache.
constexpr int64_t blocked_work_per_thread = int64_t{1} << 19;

/// Threads get multiples of these: whole cache lines of the result's columns, or whole bands of its
/// rows.
constexpr int64_t columns_in_unit = 16;
constexpr int64_t rows_in_unit = 2;

template <class T>
MatrixProduct<T> one_of(const Product& product, int64_t index) {
  const auto matrix = [&](const Matrices& x) -> StridedMatrix<T> {
    return {static_cast<const T*>(x.data) + index * x.stack_stride, x.row_stride, x.column_stride};
  };
  T* result = static_cast<T*>(product.result) + index * product.rows * product.columns;
  return {.out = {result, product.columns},
          .a = matrix(product.a),
          .b = matrix(product.b),
          .bias = static_cast<const T*>(product.bias),
          .rows = product.rows,
          .columns = product.columns,
          .depth = product.depth};
}

template <class T>
MatrixProduct<T> rows_of(MatrixProduct<T> part, int64_t first, int64_t last) {
  part.out.first += first * part.out.stride;
  part.a.first += first * part.a.row_stride;
  part.rows = std::min(last, part.rows) - first;
  return part;
}

template <class T>
MatrixProduct<T> columns_of(MatrixProduct<T> part, int64_t first, int64_t last) {
  part.out.first += first;
  part.b.first += first * part.b.column_stride;
  if (part.bias) part.bias += first;
  part.columns = std::min(last, part.columns) - first;
  return part;
}

template <class T>
void multiply(const Product& product) {
  // Every thread reads all of the operand that is not cut, so that should be the smaller.
  const bool cuts_rows = product.rows >= product.columns;
  const int64_t unit = cuts_rows ? rows_in_unit : columns_in_unit;
  const int64_t units = ((cuts_rows ? product.rows : product.columns) + unit - 1) / unit;
  const int64_t per_unit = unit * (cuts_rows ? product.columns : product.rows) * product.depth;
  const ProductLoops<T>& loops = *float_loops<T>().products;
  const auto multiply_units = [&](int64_t next, int64_t end) {
    while (next < end) {
      const int64_t first = next % units;
      const int64_t last = std::min(units, first + end - next);
      const MatrixProduct<T> part =
          (cuts_rows ? rows_of<T> : columns_of<T>)(one_of<T>(product, next / units), first * unit,
                                                   last * unit);
      const detail::Scratch<T> scratch(loops.scratch_for(part));
      loops.multiply(part, scratch.data());
      next += last - first;
    }
  };
  parallel_for(product.count * units, blocked_work_per_thread / per_unit + 1, multiply_units);
}

}  // namespace

void multiply_in_blocks(const Product& product) {
  switch_float(product.dtype, [&]<class T>() { multiply<T>(product); });
}

}  // namespace retape::cpu_backend
