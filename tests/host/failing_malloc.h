#pragma once

#include <cstdint>

// A program that links failing_malloc.cpp has these controls over all its libraries' allocations.

namespace retape::testing {

/// Until the end of the scope, `allowed` allocations succeed and all later ones fail.
class AllocationLimit {
 public:
  explicit AllocationLimit(int64_t allowed);
  AllocationLimit(const AllocationLimit&) = delete;
  AllocationLimit& operator=(const AllocationLimit&) = delete;
  ~AllocationLimit();
};

/// How many times memory has been asked for.
int64_t allocations_made();

/// How many blocks have been allocated and not freed.
int64_t live_blocks();

}  // namespace retape::testing
