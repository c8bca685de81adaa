#pragma once

#include "retape/core/tensor.h"
#include "retape/kernels/linalg.h"

// What the eigendecomposition and the singular one share.

namespace retape::detail {

void check_converged(const char* op, const Tensor& a, const kernels::Failure& failure);

/// Value j minus value i at row i and column j, and ones on the diagonal.
Tensor gaps_between(const Tensor& values);

/// V* g minus its adjoint, which is twice its skew-Hermitian part. That is the part of the gradient
/// that rotates the vectors V towards each other.
Tensor rotation_of(const Tensor& vectors, const Tensor& grad);

/// Throws if the loss depends on the arbitrary phase of complex vectors, which shows on the
/// diagonal of their rotation. `scale` has the size of the gradients that it came from.
void check_phase_is_unused(const char* op, const Tensor& rotation, const Tensor& scale);

}  // namespace retape::detail
