#include "parameter.h"

#include <cmath>

#include "retape/core/layout.h"
#include "retape/ops/creation.h"

namespace retape::detail {

Tensor make_parameter(std::string_view layer, const Shape& shape, int64_t fan_in,
                      const TensorOptions& options) {
  const DType dtype = options.dtype.value_or(get_default_dtype());
  RETAPE_CHECK(is_inexact(dtype), DTypeError,
               "{}: parameters are floating-point or complex, got {}", layer, dtype);
  const double bound = fan_in > 0 ? 1 / std::sqrt(static_cast<double>(fan_in)) : 0;
  Tensor parameter = empty(shape, options);
  (is_complex(dtype) ? parameter.view_as_real() : parameter).uniform_(-bound, bound);
  parameter.requires_grad_();
  return parameter;
}

bool is_writable(const Tensor& tensor) {
  return !tensor.impl().storage->is_read_only() &&
         (tensor.is_contiguous() || !may_overlap_itself(tensor.shape(), tensor.stride()));
}

}  // namespace retape::detail
