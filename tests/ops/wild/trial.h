#pragma once

#include <string>

#include "ops/wild/call.h"

namespace retape::wild {

struct Outcome {
  bool returned = false;
  std::string fault = {};  ///< empty if the call returned, or was refused as it should be
};

/// Runs a call once, and then its backward, to the second order.
Outcome run_trial(const Call& call, uint64_t seed, Arguments::Log log);

}  // namespace retape::wild
