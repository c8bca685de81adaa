#pragma once

#include <string>
#include <vector>

namespace bench {

/// A program, by path or on PATH, and its arguments.
using Command = std::vector<std::string>;

struct Finished {
  std::string output;
  double seconds = 0;
  double peak_bytes = 0;
};

/// Throws unless the command succeeds.
Finished run(const Command& command);

}  // namespace bench
