#pragma once

#include "retape/core/kernel_table.h"

namespace retape::kernels {

/// Writes the sum of the rows of `grad` that have one index to that row of `weight_grad`, which
/// holds zeros. The order of each sum depends on the indices alone, and an index out of range is
/// passed over. All three are contiguous; the matrices are float32 or float64, the indices int64.
RETAPE_KERNEL(embedding_backward,
              void(InOut<> weight_grad, const Tensor& grad, const Tensor& indices));

}  // namespace retape::kernels
