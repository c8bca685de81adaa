#pragma once

#include "retape/core/api.h"
#include "retape/core/function_ref.h"
#include "retape/core/tensor.h"

namespace retape::detail {

/// Throws ValueError with `complaint`, a literal, unless every element of the bool tensor is true.
/// The check is an op and a kernel, so a recording or a CUDA graph repeats it on new elements.
RETAPE_API void check_values(const Tensor& holds, const char* complaint);

/// Likewise, but after a failure `explain` may read the elements and throw a more exact error.
RETAPE_API void check_values(const Tensor& holds, const char* complaint,
                             FunctionRef<void()> explain);

}  // namespace retape::detail
