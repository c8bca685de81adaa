#pragma once

#include <cstdint>
#include <string_view>

#include "retape/core/tensor.h"

namespace retape::detail {

/// PyTorch's default for the weights and biases of linear layers and convolutions: uniform within
/// 1 / sqrt(fan_in) of zero.
Tensor make_parameter(std::string_view layer, const Shape& shape, int64_t fan_in,
                      const TensorOptions& options);

/// Whether each element can be overwritten on its own.
bool is_writable(const Tensor& tensor);

}  // namespace retape::detail
