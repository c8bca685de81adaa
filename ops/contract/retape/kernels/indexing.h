#pragma once

#include <cstdint>

#include "retape/core/kernel_table.h"
#include "retape/core/plan.h"

// Every kind of indexing is two steps: index tensors become offsets, and elements move by offset.
// Just before the offsets of add_offsets lies one more int64, which starts as zero. A backend that
// cannot throw at once can flag a bad index there, so that the second step moves nothing.

namespace retape::kernels {

/// One indexed dim.
struct IndexedDim {
  const char* op;
  int64_t dim;
  int64_t size;
  int64_t stride;
  bool wraps;  ///< negative indices count from the end
};

/// Whether every element of operand 0 (int64) is known to lie in [0, size), so that it can serve as
/// its own offset along a dim of stride 1. A backend that would have to wait to know says no.
RETAPE_KERNEL(indices_fit, bool(const Plan& plan, int64_t size));

/// Operand 0 += operand 1 * stride, both int64. An index out of range is an IndexError.
RETAPE_KERNEL(add_offsets, void(InOut<Plan> plan, const IndexedDim& dim));

/// Operand 0 = the element that lies operand 2's number of elements past operand 1.
RETAPE_KERNEL(take, void(Out<Plan> plan));

/// How a value joins the one that a cell holds. In the last two, NaN wins.
enum class Combine : uint8_t { assign, add, multiply, maximum, minimum };

/// Combines operand 1 into the element that lies operand 2's number of elements past operand 0.
/// 16-bit floats are only assigned, and extremes are asked only of int64, float32 and float64.
RETAPE_KERNEL(put, void(InOut<Plan> plan, Combine how));

/// How many elements of a contiguous bool tensor are true.
RETAPE_KERNEL(count_true, int64_t(const Tensor& mask));

/// Writes the coordinates of those elements, one a row, in row-major order. `result` has as many
/// rows as there are, and is stored by columns, so that each dim's index is contiguous.
RETAPE_KERNEL(nonzero, void(Out<> result, const Tensor& mask));

}  // namespace retape::kernels
