#pragma once

#include "retape/core/tensor.h"

namespace retape::detail {

/// The gradient of `x` for `shrinkage` times its p-norm. That product is `norm`, which broadcasts
/// against `x`, as `grad` does, and p is not 0. The gradient is zero at the kinks. For an infinite
/// p, each element that ties gets all of `grad`.
Tensor norm_backward(const Tensor& grad, const Tensor& x, const Tensor& norm, double p,
                     double shrinkage = 1);

/// `x` in the dtype that the options ask a norm to compute in. Throws if it does not suit.
Tensor in_norm_dtype(const Tensor& x, const ReduceOptions& options);

}  // namespace retape::detail
