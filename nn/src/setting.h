#pragma once

#include <cmath>
#include <string_view>

#include "retape/core/error.h"

namespace retape::detail {

inline void check_setting(std::string_view owner, std::string_view name, double value) {
  RETAPE_CHECK(value >= 0 && std::isfinite(value), ValueError,
               "{}: {} must be finite and at least 0, got {}", owner, name, value);
}

}  // namespace retape::detail
