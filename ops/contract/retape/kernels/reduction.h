#pragma once

#include "retape/core/kernel_table.h"
#include "retape/core/plan.h"

namespace retape::kernels {

/// Folds with the function at index `function` of pointwise::All, which is one of pointwise::Folds.
/// It computes in the result's dtype or wider, pairwise, in an order that only the sizes decide.
RETAPE_KERNEL(reduce, void(int function, const ReductionPlan& plan));

// The kernels below work along the last dim of contiguous tensors.

/// The position of each row's first largest or smallest element. NaN beats every number.
RETAPE_KERNEL(arg_extreme, void(const Tensor& positions, const Tensor& rows, bool largest));

/// The positions that sort each row stably. NaN is above every number.
RETAPE_KERNEL(argsort, void(const Tensor& positions, const Tensor& rows, bool descending));

/// Softmax, or its logarithm, in float32 or float64.
RETAPE_KERNEL(softmax, void(const Tensor& result, const Tensor& rows, bool log));
RETAPE_KERNEL(softmax_backward,
              void(const Tensor& rows_grad, const Tensor& grad, const Tensor& result, bool log));

}  // namespace retape::kernels
