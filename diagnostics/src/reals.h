#pragma once

#include <cstdint>
#include <vector>

#include "retape/diagnostics/gradcheck_report.h"
#include "retape/tensor.h"

// A tensor as a row-major list of real numbers, two for each complex element. PyTorch's complex
// gradient, dL/dx + i dL/dy, is then just the gradient by those numbers.

namespace retape::detail {

inline bool has_derivatives(const Tensor& tensor) {
  return tensor.defined() && is_inexact(tensor.dtype());
}

/// Zero for a tensor without derivatives.
int64_t real_count(const Tensor& tensor);

std::vector<double> to_reals(const Tensor& tensor);

/// A new contiguous tensor with the shape, dtype and device of `like`.
Tensor from_reals(const std::vector<double>& reals, const Tensor& like);

/// Which element, and which part of it, a position in the list is.
GradcheckElement locate_real(const Tensor& tensor, int64_t position);

}  // namespace retape::detail
