#pragma once

#include <set>
#include <string>

#include "ops/wild/call.h"

namespace retape::wild {

struct Settings {
  uint64_t seed = 1;
  int64_t rounds = 500;  ///< of each call
  int64_t seconds = 10;  ///< of processor time, after which one round counts as hanging
};

struct Summary {
  int64_t faults = 0;
  int64_t rounds = 0;
  int64_t returned = 0;
  std::set<std::string> reached;  ///< the op structs that ran
};

/// Runs the rounds in a child process, so that it can print the call and the arguments that
/// crashed or hung. After a fault it goes on with the next call.
Summary run_all(const Calls& calls, const Settings& settings);

}  // namespace retape::wild
