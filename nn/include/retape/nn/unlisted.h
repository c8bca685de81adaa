#pragma once

#include <vector>

#include "retape/nn/module.h"

namespace retape::nn {

/// The leaves that `loss` was computed from, which require grad but are not among the module's
/// parameters. A member that members() leaves out shows here; otherwise it would never be trained.
RETAPE_API std::vector<Tensor> unlisted_parameters(const Module& module, const Tensor& loss);

}  // namespace retape::nn
