#pragma once

#include "retape/core/kernel_table.h"
#include "retape/core/plan.h"
#include "retape/ranges/power_sum.h"

namespace retape::kernels {

/// Folds with the function at index `function` of pointwise::All, which is one of pointwise::Folds.
/// It computes in the result's dtype or wider, pairwise, in an order that only the sizes decide.
RETAPE_KERNEL(reduce, void(int function, Out<ReductionPlan> plan));

// These two reduce real floats likewise. No step on the way to a result leaves the range.
RETAPE_KERNEL(mean, void(Out<ReductionPlan> plan));
RETAPE_KERNEL(power_sum, void(Out<ReductionPlan> plan, const ranges::PowerSum& how));

/// Along the middle dim of contiguous 3-d tensors of one dtype, int64 or wider than 16 bits and
/// inexact: result[i] = factors[i] * result[i - 1] + terms[i], or from the far end if `reverse`.
/// One of the two may be absent, which leaves a running sum or product. The first result is the
/// first term, or the first factor if there are no terms.
RETAPE_KERNEL(scan, void(Out<> result, const Tensor& factors, const Tensor& terms, bool reverse));

/// The gradient of the factors of such a running product, in float32 or float64. `grad` is that of
/// every product, or of the last alone if its middle dim is 1. It computes in float64.
RETAPE_KERNEL(cumprod_backward,
              void(Out<> factors_grad, const Tensor& grad, const Tensor& factors));

/// Along the middle dim of contiguous 3-d tensors: the position of the last of the largest or the
/// smallest elements so far. `x` is int64, float32 or float64, and NaN beats every number.
RETAPE_KERNEL(running_argmax, void(Out<> positions, const Tensor& x, bool largest));

// The kernels below work along the last dim of contiguous tensors.

/// The position of each row's first largest or smallest element. NaN beats every number.
RETAPE_KERNEL(arg_extreme, void(Out<> positions, const Tensor& rows, bool largest));

struct SortOrder {
  bool descending = false;
  bool stable = true;   ///< equal elements keep their order
  int64_t skipped = 0;  ///< how many of the first places are not wanted
};

/// The positions that sort each row, for as many places as `positions` has room for. NaN is above
/// every number.
RETAPE_KERNEL(argsort, void(Out<> positions, const Tensor& rows, const SortOrder& order));

/// For each value, how many elements of the matching sorted row are below it, or not above it if
/// `right`. The two have one dtype and as many rows. NaN is above every number.
RETAPE_KERNEL(search_sorted,
              void(Out<> positions, const Tensor& rows, const Tensor& values, bool right));

/// Softmax, or its logarithm, of tensors of one floating-point dtype. 16 bits compute in float32.
RETAPE_KERNEL(softmax, void(Out<> result, const Tensor& rows, bool log));
RETAPE_KERNEL(softmax_backward,
              void(Out<> rows_grad, const Tensor& grad, const Tensor& result, bool log));

}  // namespace retape::kernels
