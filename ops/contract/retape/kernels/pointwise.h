#pragma once

#include "retape/core/kernel_table.h"
#include "retape/core/plan.h"

// A signature marks what its kernel writes with Out and InOut; it only reads the rest. A kernel
// calls no ops: retape/kernels/direct.h has what it may need instead.
//
// In every kernel of the contract the op has checked the arguments, no tensor is empty unless the
// kernel says so, and results are allocated by the caller and overlap no input. A bool is true if
// its byte is not zero, as load_element reads it. A kernel that only moves one may keep its byte.

namespace retape::kernels {

/// What retape's own backends compute a dtype in: int32, int64, float32, float64 or complex128.
constexpr DType compute_dtype(DType dtype) {
  if (is_complex(dtype)) return complex128;
  return dtype < int32 ? int32 : detail::widened(dtype);
}

struct PointwisePart {
  int function;  ///< its index in pointwise::All
  int part;      ///< see pointwise::Part
};

/// Operand 0 = part(operands 1...). Each operand is cast on the way to or from `dtype` or a wider
/// type of the same category. The result may be exactly one of the operands.
RETAPE_KERNEL(map, void(PointwisePart part, DType dtype, Out<Plan> plan));

/// Operand 0 = operand 1, cast as detail::convert does. Operand 1 may have negative strides.
RETAPE_KERNEL(copy, void(Out<Plan> plan));

/// Element i of the 1-d, contiguous int64 or float64 result = start + i * step.
RETAPE_KERNEL(arange, void(Out<> result, const Scalar& start, const Scalar& step));

}  // namespace retape::kernels
