#pragma once

#include <string_view>

#include "retape/core/cuda.h"
#include "retape/optim/param_group.h"

namespace retape::detail {

void check_setting(std::string_view owner, std::string_view name, double value,
                   optim::Setting::Range range = optim::Setting::non_negative);

inline optim::Setting flag_setting(const char* name, bool on) {
  return {name, on ? 1.0 : 0.0, optim::Setting::flag};
}

/// State that starts inside a graph would start again at each replay.
inline void check_state_can_start(std::string_view optimiser) {
  RETAPE_CHECK(!cuda::is_capturing(), DeviceError,
               "{}: its first step cannot be recorded in a Graph; take one step before", optimiser);
}

}  // namespace retape::detail
