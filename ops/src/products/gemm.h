#pragma once

#include "retape/core/tensor.h"

namespace retape::detail {

/// Throws unless the last dim of `a` is as long as the columns of `b`, which may be a vector.
void check_inner_sizes(const char* op, const Tensor& a, const Tensor& b);

/// Throws unless the two are vectors, matrices or equally long stacks, by `rank`, that fit.
void check_product_shapes(const char* op, int rank, const Tensor& a, const Tensor& b);

/// Throws unless the two have one dtype that can be multiplied, as any can if one is empty.
void check_product_dtypes(const char* op, const Tensor& a, const Tensor& b);

/// The shape that the dims before the last two broadcast to.
Shape broadcast_batches(const char* op, const Tensor& a, const Tensor& b);
Shape with_matrix(Shape batch, int64_t rows, int64_t columns);

/// The matrices, expanded to have those dims before their own two.
Tensor in_batch(const Tensor& matrices, const Shape& batch);

/// a @ b + bias for checked matrices, or stacks of them, of which any may be empty. Not recorded.
Tensor gemm(const Tensor& a, const Tensor& b, const Tensor& bias = {});

/// a @ b for checked matrices or stacks, of which one or both have a further dim of samples in
/// front.
Tensor batched_product(const Tensor& a, const Tensor& b);

/// matmul, with errors that name `op`.
Tensor matmul_as(const char* op, const Tensor& a, const Tensor& b);

}  // namespace retape::detail
