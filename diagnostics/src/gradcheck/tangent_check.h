#pragma once

#include <string>

#include "gradcheck/test_case.h"

namespace retape::detail {

/// Compares forward mode with the backward, which the caller compares with finite differences. It
/// takes a random direction for each input alone and for all together, and says where the two
/// differ by more than `share` and by more than rounding. Otherwise it gives "".
std::string check_tangents(const TestCase& test_case, double share);

}  // namespace retape::detail
