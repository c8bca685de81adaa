#pragma once

#include <cmath>
#include <string_view>

#include "retape/core/cuda.h"

namespace retape::detail {

inline void check_setting(std::string_view owner, std::string_view name, double value) {
  RETAPE_CHECK(value >= 0 && std::isfinite(value), ValueError,
               "{}: {} must be finite and at least 0, got {}", owner, name, value);
}

/// State that starts inside a graph would start again at each replay.
inline void check_state_can_start(std::string_view optimiser) {
  RETAPE_CHECK(!cuda::is_capturing(), DeviceError,
               "{}: its first step cannot be recorded in a Graph; take one step before", optimiser);
}

}  // namespace retape::detail
