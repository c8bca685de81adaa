#pragma once

#include "retape/core/tensor.h"

namespace retape::detail {

/// The gradient of `x` for its p-norm, where `norm` and `grad` broadcast against `x` and p is not
/// 0. It is zero at the kinks. For an infinite p, each element that ties gets all of `grad`.
Tensor norm_backward(const Tensor& grad, const Tensor& x, const Tensor& norm, double p);

/// The sum of the singular values of the matrices in the last two dims.
Tensor nuclear_norm(const Tensor& matrices);

}  // namespace retape::detail
