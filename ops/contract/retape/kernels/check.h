#pragma once

#include "retape/core/kernel_table.h"

namespace retape::kernels {

/// Throws ValueError with `complaint`, a literal, unless every element of a contiguous bool tensor
/// is true. A card that is capturing a graph throws it when the host next waits, after a replay.
/// Although this kernel writes nothing, it is never dead work.
RETAPE_KERNEL(check, void(const Tensor& holds, const char* complaint));

}  // namespace retape::kernels
