// The positions in a triangle of a matrix.

#include <algorithm>

#include "families.h"
#include "retape/core/limits.h"
#include "retape/core/make.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"

namespace retape {
namespace {

/// How many elements lie on or below a diagonal, which is between -rows and columns.
int64_t count_in_lower_triangle(const char* op, int64_t rows, int64_t columns, int64_t offset) {
  const int64_t used_rows = rows + std::min<int64_t>(offset, 0);
  const int64_t shortest = std::min(columns, std::max<int64_t>(offset, 0) + 1);
  const int64_t growing = std::min(used_rows, columns - shortest);
  // This rectangle holds the triangle, so nothing below overflows.
  detail::checked_view_numel(op, {used_rows, shortest + growing});
  return growing * shortest + growing * (growing - 1) / 2 + (used_rows - growing) * columns;
}

Tensor positions_in_triangle(bool lower, int64_t rows, int64_t columns, int64_t offset,
                             const TensorOptions& options) {
  const char* op = lower ? "tril_indices" : "triu_indices";
  const DType dtype = options.dtype.value_or(int64);
  RETAPE_CHECK(dtype == int64 || dtype == int32, DTypeError,
               "{}: the dtype must be int64 or int32, got {}", op, dtype);
  const int64_t longest = dtype == int32 ? int64_t{1} << 31 : detail::max_numel;
  RETAPE_CHECK(std::min(rows, columns) >= 0 && std::max(rows, columns) <= longest, ShapeError,
               "{}: in {} the sides must be from 0 to {}, got {} and {}", op, dtype, longest, rows,
               columns);
  offset = std::clamp(offset, -rows, columns);
  // An upper triangle is a transposed lower one.
  const int64_t count = lower ? count_in_lower_triangle(op, rows, columns, offset)
                              : count_in_lower_triangle(op, columns, rows, -offset);
  const Tensor flat = detail::make_empty(2 * count, int64, {});
  auto* const positions = reinterpret_cast<int64_t*>(flat.impl().data());
  for (int64_t next = 0, row = lower ? std::max<int64_t>(-offset, 0) : 0; next < count; ++row) {
    const int64_t first = lower ? 0 : std::max<int64_t>(row + offset, 0);
    const int64_t end = lower ? std::min(row + offset + 1, columns) : columns;
    for (int64_t column = first; column < end; ++column, ++next) {
      positions[next] = row;
      positions[count + next] = column;
    }
  }
  return detail::adopt_values(flat, {2, count}, options, false);
}

}  // namespace

Tensor tril_indices(int64_t row, int64_t col, int64_t offset, const TensorOptions& options) {
  return positions_in_triangle(true, row, col, offset, options);
}

Tensor triu_indices(int64_t row, int64_t col, int64_t offset, const TensorOptions& options) {
  return positions_in_triangle(false, row, col, offset, options);
}

void detail::register_triangle_index_ops() {
  OpFamily("creation").add_composites({"tril_indices", "triu_indices"});
}

}  // namespace retape
