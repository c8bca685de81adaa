#pragma once

#include <string>
#include <vector>

#include "gradcheck/probe.h"
#include "gradcheck/recording.h"

namespace retape::detail {

/// The subject itself in the first order, and its backward in the second.
Probe probe_for(int order, const Subject& subject, const Precision& precision);

/// The program's own ops whose backward cannot take every layout of gradient. Inside a model such
/// an op could read past its gradient's end, so this is asked first, with gradients that have room.
std::vector<GradcheckCulprit> ops_with_layout_faults(const Recording& recording,
                                                     const GradcheckOptions& options);

/// Checks each recorded op alone.
struct CulpritSearch {
  CulpritSearch(int order, const Recording& recording, const GradcheckOptions& options);

  std::vector<GradcheckCulprit> culprits;  ///< the first wrong call of each op
  std::vector<std::string> at_kinks;       ///< the names of ops
};

}  // namespace retape::detail
