#pragma once

#include <optional>

#include "convolution.h"

// oneDNN accepts geometry that it then gets wrong, or for which it overruns its buffers. So it is
// given only the kinds that tests/backends/cpu/sweep has shown it to get right. Before widening
// them, run that test's long form with oneDNN 2 and 3.

namespace retape::cpu_backend::onednn {

bool is_trusted(const ConvolutionProblem& problem);

/// Returns the problem's geometry without the padding that oneDNN is not trusted with. The caller
/// must add that padding to the input as zeros. Returns nothing if the geometry would still not be
/// trusted, or if the padded copy would be too large.
std::optional<kernels::ConvolutionGeometry> trusted_geometry(const ConvolutionProblem& problem);

}  // namespace retape::cpu_backend::onednn
