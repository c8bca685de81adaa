#pragma once

#include <vector>

#include "program/program.h"
#include "retape/core/cuda.h"

namespace retape::compiler {

/// The arenas of one call, one for each device. All the programs of a function share them.
class Workspace {
 public:
  /// At least this many bytes, which may hold anything. On a card they are for the current stream.
  std::byte* arena(Device device, int64_t bytes);

  /// Frees the large arenas, so that an eager call can have their memory.
  void release();

 private:
  struct Arena {
    Ref<Storage> storage;
    CUstream_st* stream;  ///< the one that it was allocated on, if it is on a card
  };

  std::vector<Arena> arenas_;
};

}  // namespace retape::compiler
