#include "parameter.h"

#include <cmath>

#include "retape/core/layout.h"
#include "retape/nn/init.h"
#include "retape/ops/creation.h"

namespace retape::detail {

Tensor make_parameter(std::string_view layer, const Shape& shape, const TensorOptions& type) {
  const DType dtype = type.dtype.value_or(get_default_dtype());
  RETAPE_CHECK(is_inexact(dtype), DTypeError,
               "{}: parameters are floating-point or complex, got {}", layer, dtype);
  checked_numel(layer, shape);
  return empty(shape, {.dtype = dtype, .device = type.device, .requires_grad = true});
}

void reset_uniform(const Tensor& parameter, int64_t count) {
  const double bound = count > 0 ? 1 / std::sqrt(static_cast<double>(count)) : 0;
  if (parameter.defined()) nn::init::uniform_(parameter, -bound, bound);
}

}  // namespace retape::detail
