#pragma once

#include <memory>
#include <optional>
#include <string>

#include "recording/op_tracer.h"
#include "recording/trace.h"
#include "watching/snapshot.h"

namespace retape::compiler {

/// What came of running a function once under watch.
struct Recording {
  enum class Verdict : uint8_t {
    replayable,
    /// It found something that was not watched, so that the next recording will get further.
    incomplete,
    /// It changed watched state or kept a tensor, as first calls do that make their state.
    unsettled,
    /// It was refused for these very elements, or for what another thread did just then.
    unusual,
    refused,
  };

  Verdict verdict;
  std::string reason = {};  ///< follows the word "it"
  std::shared_ptr<Trace> trace = {};
  std::optional<Captures> captures = {};  ///< if there are more than were known
};

/// Runs the call, whose state `before` has with `captures`. If it throws after it has set
/// `has_run`, the call has its result. `earlier` only tells how much room to reserve.
Recording record(detail::CompiledCall& call, const Snapshot& before, const Captures& captures,
                 const Trace* earlier, RawOps& raw_ops, bool& has_run);

}  // namespace retape::compiler
