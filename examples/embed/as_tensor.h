#pragma once

#include <retape/tensor.h>

/// An Eigen matrix, map or block as a tensor on the same memory, which must outlive it. The tensor
/// of a const matrix is read-only.
template <class Matrix>
retape::Tensor as_tensor(Matrix& matrix) {
  return retape::from_blob(matrix.data(), {matrix.rows(), matrix.cols()},
                           {.strides = retape::Strides{matrix.rowStride(), matrix.colStride()}});
}
