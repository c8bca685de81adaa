#pragma once

#include <vector>

#include "gradcheck/recording.h"
#include "retape/diagnostics/gradcheck.h"

namespace retape::detail {

/// For a test case that has passed: the program's own ops that are wrong alone, and whose fault the
/// whole could not have shown. With `has_gaps`, some of the whole's derivatives were not judged.
std::vector<GradcheckCulprit> hidden_culprits(int order, const TestCase& test_case,
                                              const Recording& recording,
                                              const GradcheckOptions& options, bool has_gaps);

}  // namespace retape::detail
