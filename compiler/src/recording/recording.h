#pragma once

#include <memory>
#include <optional>
#include <string>

#include "recording/op_tracer.h"
#include "recording/snapshot.h"
#include "recording/trace.h"

namespace retape::compiler {

/// What came of running a function once under watch.
struct Recording {
  enum class Verdict : uint8_t {
    replayable,
    /// It found something that was not watched, so that the next recording will get further.
    incomplete,
    /// It changed watched state or kept a tensor, as first calls do that make their state.
    unsettled,
    /// It depended on these very elements.
    unusual,
    refused,
  };

  Verdict verdict;
  std::string reason = {};  ///< follows the word "it"
  std::shared_ptr<Trace> trace = {};
  std::optional<Captures> captures = {};  ///< if there are more than were known
};

/// Runs the call, whose state `before` has with `captures`.
Recording record(detail::CompiledCall& call, const Snapshot& before, const Captures& captures,
                 RawOps& raw_ops);

}  // namespace retape::compiler
