#pragma once

#include <string>
#include <vector>

#include "gradcheck/probe.h"
#include "gradcheck/recording.h"

namespace retape::detail {

/// Whether some call of this op has been blamed already.
bool is_among(const RecordedCall& call, const std::vector<GradcheckCulprit>& culprits);

/// The test case itself in the first order, and its backward in the second.
Probe probe_for(int order, const TestCase& test_case, const Precision& precision);

/// Finds the program's own ops whose backward mishandles some layout of gradient. Inside a model
/// such an op could read past the end of its gradient. So this check runs first, with gradients
/// whose storage is large enough for that to be harmless.
std::vector<GradcheckCulprit> ops_with_layout_faults(const Recording& recording,
                                                     const GradcheckOptions& options);

/// Checks each recorded op alone.
struct CulpritSearch {
  CulpritSearch(int order, const Recording& recording, const GradcheckOptions& options);

  /// Whether moving one real number of the test case's inputs moves those of an op at a kink.
  bool leads_to_kink(const TestCase& test_case, size_t input, int64_t real) const;

  std::vector<GradcheckCulprit> culprits;  ///< the first wrong call of each op
  std::vector<std::string> at_kinks;       ///< the names of ops

 private:
  void note_kink(const RecordedCall& call);

  const Recording& recording_;
  std::vector<const RecordedCall*> kinked_calls_;
};

}  // namespace retape::detail
