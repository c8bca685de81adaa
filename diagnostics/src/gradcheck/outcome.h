#pragma once

#include <string>
#include <vector>

#include "gradcheck/comparison.h"

namespace retape::detail {

/// The result of comparing at a point and, unless that was clean, at a nudged point close by. A
/// mismatch caused by a kink disappears there, while a wrong backward still shows.
struct Outcome {
  Outcome(const Probe& probe, bool fast_mode);

  bool is_right() const { return failed == 0; }

  int64_t compared = 0;
  int64_t failed = 0;
  int64_t kinks = 0;
  int64_t unresolved = 0;
  /// The failures are finite and do not occur close by, as if an op inside were at a kink.
  bool fails_only_here = false;
  std::vector<JacobianEntry> entries;  ///< those of `worst`
  std::vector<GradcheckMismatch> worst;
  std::vector<std::string> hints;

 private:
  void take_failures(const Probe& probe, int64_t count, const std::vector<JacobianEntry>& found);
};

}  // namespace retape::detail
