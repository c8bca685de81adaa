#pragma once

#include "gradcheck/test_case.h"
#include "retape/diagnostics/gradcheck.h"

namespace retape::detail {

/// The whole of gradcheck or gradgradcheck. With `has_all_leaves`, a leaf on the tape that is not
/// among the test case's inputs is a fault.
GradcheckReport check(int order, const TestCase& test_case, const GradcheckOptions& options,
                      bool has_all_leaves = false);

}  // namespace retape::detail
