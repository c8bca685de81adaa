#pragma once

#include <array>
#include <cstdint>

#include "retape/core/tensor_list.h"
#include "retape/kernels/network.h"

namespace retape::detail {

using PoolWindows = std::array<kernels::Window, 3>;

/// The maxima over the last `dims` dims, with a window for each. If asked for, their int64
/// positions follow.
TensorList pool_maxima(const char* op, const Tensor& x, int64_t dims, const PoolWindows& windows,
                       bool ceil_mode, bool with_indices);

}  // namespace retape::detail
