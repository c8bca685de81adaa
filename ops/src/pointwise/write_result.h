#pragma once

#include "retape/core/layout.h"
#include "retape/core/promotion.h"
#include "retape/core/tensor.h"

namespace retape::detail {

/// The in-place form of a composed op, with the checks that a pointwise one has. What computed
/// `result` must not have saved `target`.
inline void write_pointwise_result(const char* op, const Tensor& target, const Tensor& result) {
  RETAPE_CHECK(can_cast(result.dtype(), target.dtype()), DTypeError,
               "{0}_: a {1} result cannot be written to a tensor of {2}; use {0} instead", op,
               result.dtype(), target.dtype());
  RETAPE_CHECK(result.shape() == target.shape(), ShapeError,
               "{}_: a result of shape {} cannot be written to a tensor of shape {}", op,
               result.shape(), target.shape());
  target.copy_(result);
}

/// Returns `dtype`, or throws if it is complex.
inline DType require_not_complex(const char* op, DType dtype) {
  RETAPE_CHECK(!is_complex(dtype), DTypeError,
               "{}: it is not defined for {}; convert the operands with to()", op, dtype);
  return dtype;
}

}  // namespace retape::detail
