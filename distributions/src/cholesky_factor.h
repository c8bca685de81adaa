#pragma once

#include "retape/tensor.h"

// Arithmetic with the lower Cholesky factor of a covariance. A batch of vectors must already have
// every batch dim of the factor, at its full size.

namespace retape::detail {

/// The factor times each vector.
Tensor correlated(const Tensor& factor, const Tensor& vectors);

/// The squared length of each vector, measured by the inverse of the covariance.
Tensor squared_mahalanobis(const Tensor& factor, const Tensor& vectors);

/// Half the logarithm of the covariance's determinant.
inline Tensor half_log_det(const Tensor& factor) {
  return factor.diagonal(0, -2, -1).log().sum(-1);
}

}  // namespace retape::detail
