#pragma once

#include <vector>

#include "retape/core/api.h"
#include "retape/core/tensor.h"

namespace retape::nn {

/// All elements in one dim, each tensor's in row-major order. It is differentiable.
RETAPE_API Tensor parameters_to_vector(const std::vector<Tensor>& parameters);

/// The reverse. It copies into the parameters, off the tape, so they keep their dtype and strides.
RETAPE_API void vector_to_parameters(const Tensor& vec, const std::vector<Tensor>& parameters);

}  // namespace retape::nn
