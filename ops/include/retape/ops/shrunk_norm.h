#pragma once

#include <cstdint>

#include "retape/core/api.h"
#include "retape/core/tensor.h"

// For what divides by a norm, and is in range even where that norm is not.

namespace retape::detail {

/// A power of two whose product with the p-norm of `count` finite elements is in range, if p >= 1.
RETAPE_API double norm_shrinkage(int64_t count, double p);

/// `shrinkage` times the p-norm, in float32 if `x` has 16 bits. The shrinkage comes from the
/// function above, for the same p.
RETAPE_API Tensor shrunk_norm(const Tensor& x, double shrinkage, double p, const Dims& dims = {},
                              bool keepdim = false);

}  // namespace retape::detail
