#pragma once

#include <cstdint>

namespace retape {

struct CompileOptions {
  /// Throws ValueError, with the reason, for a call that cannot be replayed.
  bool fullgraph = false;
  /// At most this many calls pass before the function is recorded again and compared with its
  /// program. With 0 that never happens, which a real-time loop needs.
  int64_t check_every = 1024;
  /// How many programs are kept for each thread that calls at once. The longest unused goes first.
  int64_t max_programs = 16;
};

}  // namespace retape
