#pragma once

#include <string>

#include "gradcheck/test_case.h"

namespace retape::detail {

struct VmapFindings {
  std::string fault;    ///< where vmap and the loop differ, if they do
  std::string refusal;  ///< the first way of batching that vmap would not take, if there is one
  bool has_compared = false;
};

/// Compares vmap with a loop over a few samples near the point, with each input batched alone and
/// with all of them batched. That covers the outputs, and gradients taken outside the vmap and
/// inside it. They may differ by `share` of their size.
VmapFindings check_vmap(const TestCase& test_case, double share);

}  // namespace retape::detail
