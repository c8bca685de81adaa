#pragma once

#include <string>

#include "gradcheck/probe.h"

// What a function and its backward must do, whatever the derivative. Each of these returns how the
// rule is broken, or "".

namespace retape::detail {

/// Two runs give the same outputs and gradients.
std::string check_repeatable(const Probe& probe);

/// Backward reads its gradient by the strides, and does not write to it.
std::string check_gradient_layouts(const Probe& probe);

/// Backward is linear in its gradient.
std::string check_linear(const Probe& probe);

/// The same values, with the dims in reverse order and gaps between the elements. A kernel that
/// ignores the strides reads wrong values, but stays inside the storage.
Tensor with_gaps(const Tensor& tensor);

}  // namespace retape::detail
