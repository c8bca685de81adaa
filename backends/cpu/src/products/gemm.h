#pragma once

#include <cstdint>

#include "retape/kernels/products.h"

namespace retape::cpu_backend {

/// A stack of matrices, with strides in elements.
struct Matrices {
  const void* data;
  int64_t row_stride;
  int64_t column_stride;
  int64_t stack_stride = 0;
};

/// For each of `count` matrices: result (rows, columns) = a (rows, depth) @ b (depth, columns) +
/// bias. The result is contiguous, and so is the bias unless it is null.
struct Product {
  DType dtype;
  int64_t count;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  Matrices a;
  Matrices b;
  const void* bias;
  void* result;

  double multiplications() const {
    return static_cast<double>(count * rows * columns) * static_cast<double>(depth);
  }
};

/// A larger product is left to oneDNN's own threading, which divides it better among many cores.
inline constexpr double max_multiplications_by_share = 0x1p27;

void gemm(const Tensor& result, const Tensor& a, const Tensor& b, const Tensor& bias);

/// For any strides. Returns false unless it is a stack of tiny float32 or float64 matrices.
bool multiply_along_stack(const Product& product);

// The other ways to multiply. All but the last need each operand stored by rows or by columns: one
// stride is 1, and the other is no less than the length of a line.

/// For float32 and float64, where the result has one row or one column.
void multiply_with_vector(const Product& product);

/// For float32 and float64.
void multiply_in_blocks(const Product& product);

/// Returns false if oneDNN has no fast code for the product.
bool multiply_with_onednn(const Product& product);

/// For float32, float64 and the complex dtypes.
void multiply_with_blas(const Product& product);

/// For any strides, and any dtype but bool and the 16-bit floats. Integers wrap.
void multiply_with_loops(const Product& product);

}  // namespace retape::cpu_backend
