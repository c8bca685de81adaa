#pragma once

#include <vector>

#include "program/program.h"

namespace retape::compiler {

/// Where the temporaries lie. Those that are in use at the same step do not overlap.
struct ArenaPlan {
  struct Arena {
    Device device;
    int64_t bytes;
  };

  struct Block {
    int arena = 0;
    int64_t offset = 0;
    Usage usage = {};
  };

  std::vector<Arena> arenas;  ///< one for each device that has temporaries
  std::vector<Block> blocks;  ///< one for each buffer
};

/// Leaves at least `gap` bytes after each buffer.
ArenaPlan plan_arenas(const Program& program, int64_t gap);

/// What a buffer's size is rounded up to, so that the next is aligned as an allocation would be.
int64_t aligned_bytes(int64_t bytes, Device device);

}  // namespace retape::compiler
