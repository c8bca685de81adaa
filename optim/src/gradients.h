#pragma once

#include <vector>

#include "retape/core/tensor.h"

namespace retape::detail {

/// The gradients that the parameters have, each once.
std::vector<Tensor> gradients_of(const std::vector<Tensor>& parameters);

/// `shrinkage` times the norm of all their elements together, on the device of the first, and in at
/// least float32. See `shrunk_norm`.
Tensor total_norm(const std::vector<Tensor>& tensors, double order, double shrinkage = 1);

}  // namespace retape::detail
