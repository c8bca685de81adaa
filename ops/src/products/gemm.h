#pragma once

#include "retape/core/tensor.h"

namespace retape::detail {

/// Throws unless the two have one dtype that can be multiplied.
void check_product_dtypes(const char* op, const Tensor& a, const Tensor& b);

/// a @ b + bias for checked matrices, or stacks of them, of which any may be empty. Not recorded.
Tensor gemm(const Tensor& a, const Tensor& b, const Tensor& bias = {});

}  // namespace retape::detail
