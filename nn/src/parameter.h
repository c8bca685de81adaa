#pragma once

#include <cstdint>
#include <string_view>

#include "retape/core/tensor.h"

namespace retape::detail {

/// A leaf that requires grad, whose elements are not set. `layer` opens its errors.
Tensor make_parameter(std::string_view layer, const Shape& shape, const TensorOptions& type);

/// Uniform within 1 / sqrt(count) of zero. An undefined parameter is passed over.
void reset_uniform(const Tensor& parameter, int64_t count);

}  // namespace retape::detail
