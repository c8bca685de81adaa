#pragma once

#include <vector>

#include "retape/core/api.h"
#include "retape/core/tensor.h"

// Parameters without a gradient are skipped, and one that is listed twice counts once.

namespace retape::nn {

struct ClipGradNormOptions {
  double norm_type = 2;
  bool error_if_nonfinite = false;  ///< waits for the device, to throw ValueError
};

/// Scales the gradients down until their norm, as one long vector, is at most `max_norm`. Returns
/// the norm that they had. If only that norm is beyond their dtype, it is returned as infinity, and
/// they are still scaled by the true one, with no error.
RETAPE_API Tensor clip_grad_norm_(const std::vector<Tensor>& parameters, double max_norm,
                                  const ClipGradNormOptions& options = {});

/// Clamps each element of the gradients to within `clip_value` of zero.
RETAPE_API void clip_grad_value_(const std::vector<Tensor>& parameters, double clip_value);

}  // namespace retape::nn
