#pragma once

#include "retape/diagnostics/gradcheck.h"
#include "retape/ops/custom_op.h"
#include "support/check.h"

namespace retape::testing {

inline Tensor random_leaf(const Shape& shape, DType dtype = float64) {
  return randn(shape, {.dtype = dtype, .requires_grad = true});
}

/// x * 2 on raw host memory, in one dtype. Its backward ignores strides unless it is `careful`.
template <class T>
CustomOp raw_doubling(bool careful, double slope = 2) {
  const auto times = [](const Tensor& x, double factor) {
    Tensor y = empty(x.shape(), x.options());
    const T* from = x.data_ptr<T>();
    for (int64_t i = 0; i < x.numel(); ++i) y.data_ptr<T>()[i] = from[i] * static_cast<T>(factor);
    return y;
  };
  return custom_op(
      "doubling", [=](const Tensor& x) { return times(x.contiguous(), 2); },
      [=](const Context& c) { return times(careful ? c.grad().contiguous() : c.grad(), slope); },
      {.once_differentiable = true});
}

}  // namespace retape::testing

/// Checks that a report, as printed, holds `text`.
#define CHECK_SAYS(report, text) \
  CHECK_EQ(doctest::String(to_string(report).c_str()), doctest::Contains(text))
