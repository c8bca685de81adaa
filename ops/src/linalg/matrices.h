#pragma once

#include "retape/kernels/linalg.h"
#include "retape/ops/linalg.h"
#include "retape/ops/op.h"

// What the ops of linear algebra share: checks, and the layout that their kernels take.

namespace retape::detail {

/// As in PyTorch, some ops take an empty tensor in a dtype that they cannot compute in.
enum class IfEmpty : uint8_t { no_other_dtype, takes_halves, takes_any };

/// Throws unless `a` holds matrices, in a dtype that LAPACK has.
void check_matrices(const char* op, const Tensor& a, IfEmpty if_empty = {});
void check_square(const char* op, const Tensor& a, IfEmpty if_empty = {});

/// Throws unless `b` holds matrices with the dtype of `a` and as many rows, or else columns.
void check_right_side(const char* op, const Tensor& a, const Tensor& b, bool left = true);

/// Whether `b` is one vector, or one for each matrix of `a`.
bool holds_vectors(const Tensor& a, const Tensor& b);

inline Shape batch_of(const Tensor& a) { return a.shape().sublist(0, a.dim() - 2); }

/// "the matrix", or "batch element (1, 2)", for a message.
std::string name_matrix(const Tensor& a, int64_t position_in_batch);

bool is_by_columns(const Tensor& a);
Tensor empty_by_columns(const Shape& shape, const Tensor& like);
inline Tensor copy_by_columns(const Tensor& a) { return empty_by_columns(a.shape(), a).copy_(a); }

/// An uninitialised tensor with `count` numbers for each matrix of `a`.
Tensor empty_vectors(const Tensor& a, int64_t count, DType dtype);

/// A copy of `b`, broadcast to the batch of `a`, for a kernel to replace by the solutions.
Tensor copy_right_side(const char* op, const Tensor& a, const Tensor& b);

/// Whether a kernel can share the columns of `solutions` among the matrices of `a`.
bool lines_up(const Tensor& a, const Tensor& solutions);

/// Identity matrices of the given shape, with the dtype and device of `like`. They are one expanded
/// matrix.
Tensor identities(const Shape& shape, const Tensor& like);

/// The Hermitian matrices that have the lower triangle of `a`.
Tensor mirror_lower(const Tensor& a);

inline Tensor diagonal_of(const Tensor& a) { return a.diagonal(0, -2, -1); }

/// One number for each matrix, in a shape that broadcasts against the matrices.
inline Tensor as_matrices(const Tensor& numbers) { return numbers.unsqueeze(-1).unsqueeze(-1); }

/// Whether a result computed from `a` here may be differentiated.
bool is_recorded(const Tensor& a);

/// Whether any element is true, in any sample of a vmap. It waits for the device.
bool holds_anywhere(const Tensor& mask);

/// The batching rule of an op that solves for a right side. Its other results describe the matrix.
TensorList solve_batch(const BatchContext& b,
                       FunctionRef<TensorList(const Tensor&, const Tensor&)> solve);

}  // namespace retape::detail
