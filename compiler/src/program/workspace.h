#pragma once

#include <vector>

#include "program/program.h"

namespace retape::compiler {

/// The arenas of one call, one for each device. All the programs of a function share them.
class Workspace {
 public:
  /// At least this many bytes, which may hold anything.
  std::byte* arena(Device device, int64_t bytes);

  /// Frees the arenas, so that an eager call can have their memory.
  void release();

 private:
  std::vector<Ref<Storage>> arenas_;
};

}  // namespace retape::compiler
