#pragma once

#include "retape/kernels/attention.h"

// Attention on cuDNN. Each returns false if cuDNN does not take the case. The statistics are the
// contract's, so either pass can follow an own kernel's other one.

namespace retape::cuda_backend::dnn {

bool try_attention(const kernels::AttentionTensors& tensors, const Tensor& statistics,
                   const kernels::AttentionSettings& settings);

bool try_attention_backward(const kernels::AttentionTensors& grads,
                            const kernels::AttentionTensors& tensors, const Tensor& statistics,
                            const kernels::AttentionSettings& settings);

}  // namespace retape::cuda_backend::dnn
