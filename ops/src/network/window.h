#pragma once

#include <cstdint>

#include "retape/kernels/network.h"

namespace retape::detail {

/// How many places a sliding window has along a dim of `length`. Checks the window, and throws if
/// there is no place. With `ceil_mode` the last may hang over the end, but not start in the
/// padding.
int64_t window_count(const char* op, int64_t length, kernels::Window window,
                     bool ceil_mode = false);

}  // namespace retape::detail
