#pragma once

#include <span>

#include "interface.h"
#include "memory.h"

namespace simulator {

inline constexpr unsigned max_block_threads = 1024;
inline constexpr size_t max_argument_bytes = 4096;

struct Kernel {
  const Entry* entry;
  Allocation image;        ///< its module's code and constants
  std::span<char> shared;  ///< its module's __shared__ variables
};

/// Runs every thread of a launch, and aborts if one touches memory that it should not.
void run_grid(const Kernel& kernel, int card, Triple grid, Triple block,
              std::span<const char> arguments);

}  // namespace simulator
