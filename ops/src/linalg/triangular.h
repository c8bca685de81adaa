#pragma once

#include "retape/core/tensor.h"

namespace retape::detail {

/// X with A X = B for checked operands. A zero on the diagonal gives infinities, as befits a
/// gradient.
Tensor solve_with_triangle(const Tensor& a, const Tensor& b, bool upper, bool unit = false);

/// Throws LinAlgError if one of the triangular matrices is singular.
void check_diagonal(const char* op, const Tensor& a);

}  // namespace retape::detail
