#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "retape/core/api.h"
#include "retape/core/callback.h"
#include "retape/core/format.h"

namespace retape {

/// One program of a compiled function. It prints as a list of its kernels.
struct CompiledProgram {
  bool is_backward = false;      ///< it computes the gradients of results that require grad
  int64_t recorded_kernels = 0;  ///< how many the function ran
  int64_t kernels = 0;           ///< how many a replay runs
  int64_t arena_bytes = 0;       ///< the memory of all its intermediate values
  int64_t replays = 0;
  Callback<std::string()> listing = {};  ///< makes the text that is printed
};

/// Why some calls were not replayed, and how many.
struct EagerCalls {
  std::string reason;
  int64_t calls = 0;
};

/// What a compiled function has done so far. Every call is in one of the three counts.
struct CompileReport {
  int64_t replayed_calls = 0;
  int64_t recorded_calls = 0;  ///< these ran the function, to record it or to check a recording
  int64_t eager_calls = 0;     ///< these ran the function for one of the `reasons`
  std::vector<CompiledProgram> programs;
  std::vector<EagerCalls> reasons;
};

RETAPE_API std::string to_string(const CompiledProgram& program);
RETAPE_API std::string to_string(const CompileReport& report);

}  // namespace retape

RETAPE_PRINTABLE(CompiledProgram)
RETAPE_PRINTABLE(CompileReport)
