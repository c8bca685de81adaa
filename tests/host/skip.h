#pragma once

#include <cstdio>
#include <cstdlib>

#include "support/long_cases.h"

namespace retape::testing {

/// Ends the process with the status that ctest reports as "Skipped". That skips the whole ctest
/// entry, so cases that call this go in a file of their own, in which all have the same condition.
inline void skip_if(bool cannot_check, const char* reason) {
  if (!cannot_check) return;
  std::fprintf(stderr, "skipped: %s\n", reason);
  std::_Exit(77);
}

}  // namespace retape::testing
