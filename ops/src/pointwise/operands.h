#pragma once

#include "retape/kernels/pointwise.h"

// Pointwise operands in general: in any dtypes, shapes and strides.

namespace retape::detail {

DType promoted_dtype(Inputs operands);

/// Throws unless they are on one device, which a 0-d tensor on the CPU may join.
Device common_device(const char* op, Inputs operands);

/// An empty tensor in the shape that they broadcast to, laid out as they are.
Tensor allocate_result(const char* op, Inputs operands, DType dtype);

/// Runs the kernel, unless `result` has no elements.
void launch_pointwise(kernels::PointwisePart part, DType dtype, const Tensor& result,
                      Inputs operands);

}  // namespace retape::detail
