#pragma once

#include <cstdint>

#include "retape/core/tensor.h"

// Row kernels work along the last dim of contiguous tensors. These adapt any other dim to them.

namespace retape::detail {

/// `x` with `dim` and the last dim swapped, in row-major order. A 0-d tensor is one row of one.
inline Tensor as_rows(const Tensor& x, int64_t dim) {
  if (x.dim() == 0) return x.view(1);
  return (dim == x.dim() - 1 ? x : x.transpose(dim, -1)).contiguous();
}

/// Undoes as_rows for a result, whose rows may have another length.
inline Tensor from_rows(const Tensor& rows, int64_t dim, int64_t rank) {
  return rank == 0 ? rows.view({}) : as_rows(rows, dim);
}

inline void check_ordered(const char* op, const Tensor& x) {
  RETAPE_CHECK(!x.is_complex(), DTypeError, "{}: complex numbers have no order", op);
}

}  // namespace retape::detail
