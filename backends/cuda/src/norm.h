#pragma once

#include "retape/kernels/normalization.h"

namespace retape::cuda_backend {

/// Batch norm's backward where the statistics are constants, which cuDNN has no call for.
void backward_with_given_statistics(const kernels::NormTensors& grads, const Tensor& input,
                                    const Tensor& weight,
                                    const kernels::NormStatistics& statistics);

}  // namespace retape::cuda_backend
