#pragma once

#include "retape/core/tensor_list.h"
#include "retape/kernels/linalg.h"

// What the eigendecomposition and the singular one share.

namespace retape::detail {

void check_converged(const char* op, const Tensor& a, const kernels::Failure& failure);

/// V* g minus its adjoint, which is twice its skew-Hermitian part. That is the part of the gradient
/// that rotates the vectors V towards each other.
Tensor rotation_of(const Tensor& vectors, const Tensor& grad);

/// For each column, the product of the conjugate of `a` and `b`, in a row.
Tensor column_products(const Tensor& a, const Tensor& b);

/// For each column, whether it is all zeros, in a row.
Tensor is_zero_column(const Tensor& a);

/// Throws if the loss depends on the arbitrary phase of complex vectors. `products` are the
/// `column_products` of the vectors and their gradient, which has the size of `scale`.
void check_phase_is_unused(const char* op, const Tensor& products, const Tensor& scale);

/// `parts[0]`, for a function that returns only the values of `a`. The other parts are absent, or
/// are the eigenvectors, or U and Vh. In forward mode the values then have a finite tangent even
/// where they repeat, as they have a finite gradient.
Tensor values_alone(const Tensor& a, const TensorList& parts);

/// A decomposed matrix, for a backward. `sides` holds the eigenvectors, or else U and V of a matrix
/// that is not wide, all as columns. Lists of gradients have one entry for each side.
struct Spectrum {
  /// In a row, whether each first-side vector is an arbitrary choice: its value is repeated, or is
  /// a zero singular value of a tall or complex matrix.
  const Tensor& is_arbitrary() const;
  const Tensor& is_repeated() const;

  /// The matrix's gradient, for a loss that uses the values alone.
  Tensor backward(const Tensor& for_values) const;

  /// The matrix's gradient in general. An arbitrary vector adds nothing if neither it nor its value
  /// has a gradient, and otherwise makes the result NaN.
  Tensor backward(const Tensor& for_values, const TensorList& for_sides) const;

  Tensor matrix;  ///< defined only if the backward is recorded
  Tensor values;
  TensorList sides;
  mutable Tensor known_repeated = {};
  mutable Tensor known_arbitrary = {};
};

}  // namespace retape::detail
