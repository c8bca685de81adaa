#pragma once

#include <string>
#include <vector>

#include "gradcheck/comparison.h"

namespace retape::detail {

/// Which of the usual mistakes would explain the gradient that `entry` is a part of.
std::vector<std::string> likely_causes(const Probe& probe, const JacobianEntry& entry);

}  // namespace retape::detail
