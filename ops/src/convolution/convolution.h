#pragma once

#include <cstdint>

#include "retape/kernels/products.h"

namespace retape::detail {

/// A convolution of a batch, whose shapes have been checked. A transposed one has the geometry of
/// the convolution that leads from its result to its input.
struct ConvolutionCall {
  const char* op;
  kernels::ConvolutionGeometry geometry;
  bool transposed = false;
  Shape result = {};
};

Tensor convolve_floats(const ConvolutionCall& how, const Tensor& x, const Tensor& weight,
                       const Tensor& bias);

Tensor convolve_integers(const ConvolutionCall& how, const Tensor& x, const Tensor& weight,
                         const Tensor& bias);

/// Throws unless they are all the same.
void check_convolution_dtypes(const char* op, const Tensor& x, const Tensor& weight,
                              const Tensor& bias);

/// A bias, shaped to broadcast over a result of the given rank.
inline Tensor per_channel(const Tensor& bias, int64_t rank) {
  Shape shape = Shape::filled(rank - 1, 1);
  shape[0] = bias.numel();
  return bias.view(shape);
}

}  // namespace retape::detail
