#pragma once

#include <cstdint>

#include "retape/core/kernel_table.h"

// As in LAPACK, kernels work in place on matrices that are stored by columns, here one after
// another without gaps. Tensors have any number of batch dims, none is empty, and the matrices are
// float32, float64 or complex. Other operands are contiguous.

namespace retape::kernels {

/// The first matrix of a batch that failed. The others' results are still written.
struct Failure {
  int64_t matrix = -1;
  int64_t position = 0;  ///< on the diagonal, from 1, where the kernel has one to tell

  explicit operator bool() const { return matrix >= 0; }
};

/// Replaces `a`, of which it reads the lower triangle, by L with A = L L*, and zeros above. It
/// fails at a pivot that is not positive, or is NaN. Such a matrix is left as garbage, in which
/// that position is the first of the diagonal that holds no positive number.
RETAPE_KERNEL(cholesky, Failure(InOut<> a));

/// Replaces `a` by L and U as getrf does, and writes the rows that were swapped in turn, as int32
/// from 1, one for each column of L. It fails at a pivot of zero, but finishes that matrix too.
RETAPE_KERNEL(lu, Failure(InOut<> a, Out<> pivots));

/// Writes the int64 numbers from 0 along the last dim of `order`, swapped as the rows of each
/// matrix were. With `inverse` the swaps run backwards. There may be no pivots, and one that names
/// no row is skipped.
RETAPE_KERNEL(permutation, void(Out<> order, const Tensor& pivots, bool inverse));

// The next two replace `b` by the solutions. Its columns, in memory order, are divided equally
// among the matrices, so a single matrix can serve all of them. They do not check for singular
// matrices, and divide by zero on one.

/// With `adjoint`, for the conjugate transpose of the matrix that `lu` was given.
RETAPE_KERNEL(lu_solve, void(InOut<> b, const Tensor& factors, const Tensor& pivots, bool adjoint));

/// Each matrix's determinant, from what `lu` left.
RETAPE_KERNEL(determinants, void(Out<> result, const Tensor& factors, const Tensor& pivots));

/// `cofactors` holds what `lu_solve` with `adjoint` made of the identity, and becomes the
/// conjugated cofactors. Wherever a pivot of zero or the range spoilt that solve, they are computed
/// anew.
RETAPE_KERNEL(cofactors_from_inverse, void(InOut<> cofactors, const Tensor& factors,
                                           const Tensor& pivots, const Tensor& determinants));

struct Triangle {
  bool upper = false;       ///< which part of the stored matrix is read
  bool unit = false;        ///< the diagonal is taken to be ones
  bool transposed = false;  ///< solves with the transpose, which is not conjugated
};

RETAPE_KERNEL(solve_triangular, void(InOut<> b, const Tensor& a, Triangle triangle));

/// Replaces the upper triangle of `a` by R, and leaves garbage in the rest. `q` is absent, or has
/// as many columns as the shorter side of `a`, or is square.
RETAPE_KERNEL(qr, void(InOut<> a, Out<> q));

// The next three fail on a matrix that does not converge, or in which they read an infinity or NaN.

/// Reads the lower triangle of `a`, and writes real values in ascending order. It replaces `a` by
/// the vectors if they are wanted, and otherwise may leave garbage in it.
RETAPE_KERNEL(eigh, Failure(InOut<> a, Out<> values, bool wants_vectors));

/// Overwrites `a`, which has no fewer rows than columns, and writes real values in descending
/// order. `u` and `vh` are both absent, or `vh` is square and `u` is square or has the shape of
/// `a`.
RETAPE_KERNEL(svd, Failure(InOut<> a, Out<> u, Out<> values, Out<> vh));

/// Overwrites the square `a`, and writes complex values. `vectors` is absent, or has the dtype of
/// `a` and gets the right eigenvectors, of length 1. Those of a real matrix are packed as geev
/// packs them: conjugate values are neighbours, the one above the real axis first, and their two
/// columns hold the real and the imaginary part of that one's vector.
RETAPE_KERNEL(eig, Failure(InOut<> a, Out<> values, Out<> vectors));

}  // namespace retape::kernels
