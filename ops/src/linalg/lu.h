#pragma once

#include "retape/core/tensor.h"
#include "retape/kernels/linalg.h"

namespace retape::detail {

/// Square matrices as the `lu` kernel leaves them. Nothing here is recorded.
struct Lu {
  static Lu of(const Tensor& a);

  /// X with A X = B, or with A* X = B.
  Tensor solve(const char* op, const Tensor& b, bool adjoint) const;

  Tensor factors;
  Tensor pivots;
  kernels::Failure failure = {};
};

/// X with A X = B for checked operands, as a recorded op. A singular matrix gives infinities.
Tensor solve_unchecked(const Tensor& a, const Tensor& b);

/// For a backward: X with A* X = B, from the factors that the forward kept, or else in recorded
/// ops. A singular matrix gives infinities.
Tensor solve_with_adjoint(const Tensor& a, const Lu& lu, const Tensor& b, bool recording);

}  // namespace retape::detail
