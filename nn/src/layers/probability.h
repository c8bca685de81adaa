#pragma once

#include <string_view>

#include "retape/core/error.h"

namespace retape::detail {

inline double checked_dropout(std::string_view layer, double p) {
  RETAPE_CHECK(p >= 0 && p <= 1, ValueError,
               "{}: the probability of dropout must be between 0 and 1, got {}", layer, p);
  return p;
}

}  // namespace retape::detail
