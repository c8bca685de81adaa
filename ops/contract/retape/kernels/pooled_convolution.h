#pragma once

#include <optional>

#include "retape/core/tensor.h"
#include "retape/kernels/network.h"
#include "retape/kernels/pointwise.h"
#include "retape/kernels/products.h"

namespace retape::kernels {

/// Calls of `convolution` and `max_pool2d`, or of their backwards, where nothing else needs the
/// convolution's output or its gradient. The tensors only give layouts. The operands are those that
/// are present, in this order, except for `tensors.output`. Written ones overlap no other.
struct PooledConvolution {
  bool is_backward;
  Tensor pooled;  ///< or its gradient
  Tensor positions;
  ConvolutionTensors tensors;  ///< or their gradients
  Tensor input;                ///< as the backward reads it
  Tensor weight;               ///< likewise
  ConvolutionGeometry geometry;
  Window rows;
  Window columns;
  /// A function of one operand, which the forward applies between the two.
  std::optional<PointwisePart> activation;
};

}  // namespace retape::kernels
