#pragma once

#include "retape/core/kernel_table.h"

namespace retape::kernels {

/// Throws ValueError with `complaint`, a literal, unless every element of a contiguous bool tensor
/// is true. While a card is capturing a graph, the error is instead thrown when the host next waits
/// after a replay. This kernel writes nothing, but it must never be removed as dead code.
RETAPE_KERNEL(check, void(const Tensor& holds, const char* complaint));

}  // namespace retape::kernels
