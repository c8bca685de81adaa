#pragma once

#include <cstdint>

// A program that links failing_malloc.cpp has these controls over all its libraries' allocations.

namespace retape::testing {

/// Until the end of the scope, `allowed` allocations succeed and all later ones fail.
class Shortage {
 public:
  explicit Shortage(int64_t allowed);
  Shortage(const Shortage&) = delete;
  Shortage& operator=(const Shortage&) = delete;
  ~Shortage();
};

/// How many blocks have been allocated and not freed.
int64_t live_blocks();

}  // namespace retape::testing
