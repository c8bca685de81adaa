#pragma once

#include "retape/core/tensor.h"

namespace retape::cuda_backend {

/// The contract's gemm in an own kernel, for the integers that cuBLASLt does not multiply.
void integer_gemm(const Tensor& result, const Tensor& a, const Tensor& b, const Tensor& bias);

}  // namespace retape::cuda_backend
