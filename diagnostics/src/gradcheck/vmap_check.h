#pragma once

#include <string>

#include "gradcheck/test_case.h"

namespace retape::detail {

/// Compares vmap with a loop over a few samples near the point, with each input batched alone and
/// with all of them batched. That covers the outputs, and gradients taken outside the vmap and
/// inside it. It says where the two differ by more than `share`, or else gives "". What vmap throws
/// passes through.
std::string check_vmap(const TestCase& test_case, double share);

}  // namespace retape::detail
