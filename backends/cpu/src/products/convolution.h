#pragma once

#include <cstdint>

#include "retape/core/function_ref.h"
#include "retape/kernels/products.h"

namespace retape::cpu_backend {

void convolution(const kernels::ConvolutionGeometry& geometry,
                 const kernels::ConvolutionTensors& tensors);

void convolution_backward(const kernels::ConvolutionGeometry& geometry,
                          const kernels::ConvolutionTensors& grads, const Tensor& input,
                          const Tensor& weight);

/// Stands for the elements of a float32 output that is contiguous or channels last. It is called
/// with a buffer for some of the images: by the forward to use them up, and by the backward to fill
/// them in, perhaps twice. Several threads may call it at once.
using OutputStream = FunctionRef<void(float* images, int64_t first, int64_t count)>;

/// As the two above, with the same bits. If there is a stream, `output` only gives a layout.
void convolution_into(const OutputStream* stream, const kernels::ConvolutionGeometry& geometry,
                      const kernels::ConvolutionTensors& tensors);
void convolution_backward_from(const OutputStream* stream,
                               const kernels::ConvolutionGeometry& geometry,
                               const kernels::ConvolutionTensors& grads, const Tensor& input,
                               const Tensor& weight);

/// One convolution in one direction. Each direction computes one of input, weight and output from
/// the other two. In the backward directions, the computed tensor and `output` hold gradients.
struct ConvolutionProblem {
  enum class Direction : uint8_t { forward, backward_data, backward_weights };

  Direction direction;
  const kernels::ConvolutionGeometry& geometry;
  Tensor input;
  Tensor weight;
  /// Read by the forward direction, and written by backward_weights. It may be undefined.
  Tensor bias;
  Tensor output;
  const OutputStream* stream = nullptr;

  int64_t batch() const { return input.shape()[0]; }
  /// How many places the window takes in one image.
  int64_t positions() const { return output.numel() / batch() / output.shape()[1]; }
  double multiplications() const {
    return static_cast<double>(batch() * positions()) * static_cast<double>(weight.numel());
  }
};

/// Whether a tensor of any rank is gapless with dim 1 innermost.
bool is_channels_last(const Tensor& tensor);

/// For tensors that are contiguous or channels last; the bias and all gradients are float32.
/// Returns false, having written nothing, if oneDNN has no fast code for the problem or is not
/// trusted with its geometry.
bool convolve_with_onednn(const ConvolutionProblem& problem);

/// Likewise for both gradients at once, so that the output's is brought into oneDNN's layout only
/// once. It also returns false if the two want different layouts.
bool differentiate_with_onednn(const ConvolutionProblem& for_weight,
                               const ConvolutionProblem& for_input);

/// Whether convolve_directly takes the problem's images one at a time, and so can use its stream.
bool goes_image_by_image(const ConvolutionProblem& problem);

/// For contiguous tensors, all float32 or all float64.
void convolve_directly(const ConvolutionProblem& problem);

}  // namespace retape::cpu_backend
