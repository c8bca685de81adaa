#pragma once

#include "retape/core/tensor.h"

namespace retape::detail {

/// The last step of every function that makes a tensor.
inline Tensor as_leaf(Tensor values, bool requires_grad) {
  if (requires_grad) values.requires_grad_();
  return values;
}

/// The options, with what they leave open taken from `model`.
template <class Options>
Options like(const Tensor& model, Options options) {
  options.dtype = options.dtype.value_or(model.dtype());
  options.device = options.device.value_or(model.device());
  return options;
}

}  // namespace retape::detail
