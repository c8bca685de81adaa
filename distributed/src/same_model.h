#pragma once

#include "retape/nn/module.h"

namespace retape::detail {

/// Throws DistributedError on every rank, with the first difference, unless all have the same
/// modules, parameters and buffers. Their values may differ.
void check_same_model(const nn::Module& module);

}  // namespace retape::detail
