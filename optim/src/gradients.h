#pragma once

#include <vector>

#include "retape/core/tensor.h"

namespace retape::detail {

/// The gradients that the parameters have, each once.
std::vector<Tensor> gradients_of(const std::vector<Tensor>& parameters);

/// The norm of all their elements together, on the device of the first.
Tensor total_norm(const std::vector<Tensor>& tensors, double order);

}  // namespace retape::detail
