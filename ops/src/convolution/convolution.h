#pragma once

#include <cstdint>

#include "pooling/window.h"
#include "retape/kernels/products.h"

namespace retape::detail {

/// A convolution of a batch, whose shapes have been checked. A transposed one has the geometry of
/// the convolution that leads from its result to its input.
struct ConvolutionCall {
  const char* op;
  kernels::ConvolutionGeometry geometry;
  bool transposed = false;
  Shape result = {};
  Shape output_padding = {};  ///< what is left of it after whole strides
};

inline kernels::Window window_along(const kernels::ConvolutionGeometry& geometry,
                                    const Tensor& weight, int64_t d) {
  return {weight.size(2 + d), geometry.stride[d], geometry.padding[d], geometry.dilation[d]};
}

/// How many elements `count` windows reach over, padding included.
inline int64_t covered_length(int64_t count, kernels::Window window) {
  return (count - 1) * window.stride + window.dilation * (window.size - 1) + 1;
}

Tensor convolve_floats(const ConvolutionCall& config, const Tensor& x, const Tensor& weight,
                       const Tensor& bias);

Tensor convolve_integers(const ConvolutionCall& config, const Tensor& x, const Tensor& weight,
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
