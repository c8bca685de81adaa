#pragma once

#include <string>
#include <vector>

#include "gradcheck/comparison.h"

namespace retape::detail {

/// The result of comparing at a point and, unless that was clean, at a nudged point close by. A
/// mismatch caused by a kink disappears there, while a wrong backward still shows.
struct Outcome {
  Outcome(const Probe& probe, bool fast_mode);

  bool is_right() const { return counts.failed == 0; }

  Counts counts;
  std::vector<size_t> unjudged_inputs;  ///< those by which no derivative could be judged
  /// The failures are finite and do not occur close by, as if an op inside were at a kink.
  bool fails_only_here = false;
  std::vector<JacobianEntry> entries;  ///< those of `worst`
  std::vector<GradcheckMismatch> worst;
  std::vector<std::string> hints;

 private:
  void take(const Probe& probe, const Findings& findings);
};

}  // namespace retape::detail
