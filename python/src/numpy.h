#pragma once

#include <optional>
#include <string_view>

#include "errors.h"
#include "retape/core/tensor.h"

// NumPy arrays come in through the buffer protocol, so NumPy is needed neither to build nor to run.

namespace retape::python {

/// False while nothing has imported NumPy.
bool is_numpy_array(nb::handle object);
bool is_numpy_scalar(nb::handle object);

enum class Sharing : uint8_t { required, if_possible };

/// A tensor on an array's memory, which keeps the array alive and is read-only if the array is.
/// Where a tensor cannot show that memory, it is a copy or a ValueError with the reason.
Tensor from_numpy(std::string_view op, nb::handle array, Sharing sharing);

/// The values of an array that is about to be converted to `wanted`, shared where possible. With
/// a dtype to go to, the unsigned dtypes that retape lacks are taken too.
Tensor numpy_values(std::string_view op, nb::handle array, std::optional<DType> wanted);

/// The dtype that holds a NumPy array's or scalar's values, or TypeError.
DType numpy_dtype(std::string_view op, nb::handle object);

}  // namespace retape::python
