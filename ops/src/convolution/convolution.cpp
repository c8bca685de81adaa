// Checks the shapes of each kind of convolution, and passes it on by dtype.

#include "convolution/convolution.h"

#include <algorithm>

#include "pooling/window.h"
#include "retape/core/layout.h"
#include "retape/tensor.h"

namespace retape {
namespace {

using detail::ConvolutionCall;
using detail::window_along;

template <int N>
Shape as_list(const Sizes<N>& sizes, int64_t unless_given) {
  if (!sizes.given) return Shape::filled(N, unless_given);
  return std::span<const int64_t>(sizes.values);
}

template <class Options>
kernels::ConvolutionGeometry geometry_of(const Options& options) {
  return {as_list(options.stride, 1), as_list(options.padding, 0), as_list(options.dilation, 1),
          options.groups};
}

/// Checks ranks, channels and windows, and starts the result's shape. Gives the input a batch.
Tensor checked_batch(ConvolutionCall& config, const Tensor& input, const Tensor& weight,
                     const Tensor& bias) {
  const char* op = config.op;
  const int64_t rank = 2 + config.geometry.stride.size();
  const int64_t groups = config.geometry.groups;
  RETAPE_CHECK((input.dim() == rank - 1 || input.dim() == rank) && weight.dim() == rank, ShapeError,
               "{}: expected an input of {} or {} dims and a weight of {}, got {} and {}", op,
               rank - 1, rank, rank, input.shape(), weight.shape());
  RETAPE_CHECK(groups > 0, ValueError, "{}: groups must be positive, got {}", op, groups);
  RETAPE_CHECK(weight.size(0) >= groups && weight.size(0) % groups == 0, ShapeError,
               "{}: the {} channels of a weight of shape {} do not split into {} groups", op,
               config.transposed ? "input" : "output", weight.shape(), groups);
  Tensor x = input.dim() == rank ? input : input.unsqueeze(0);
  int64_t inputs = weight.size(1) * groups;
  int64_t outputs = weight.size(0);
  if (config.transposed) std::swap(inputs, outputs);
  RETAPE_CHECK(x.size(1) == inputs, ShapeError,
               "{}: a weight of shape {} in {} groups takes {} channels, but the input has {}", op,
               weight.shape(), groups, inputs, x.size(1));
  RETAPE_CHECK(!bias.defined() || bias.shape() == Shape(outputs), ShapeError,
               "{}: expected a bias for {} output channels, got shape {}", op, outputs,
               bias.shape());
  for (int64_t d = 0; d < rank - 2; ++d)
    detail::check_window(op, window_along(config.geometry, weight, d));
  config.result = {x.size(0), outputs};
  return x;
}

/// With zeros after each spatial dim.
Tensor extended(const Tensor& x, const Shape& zeros) {
  if (std::ranges::max(zeros) == 0) return x;
  Shape sizes;
  for (const int64_t count : zeros) {
    sizes.insert(0, count);
    sizes.insert(0, 0);
  }
  return pad(x, sizes);
}

Tensor convolve(const ConvolutionCall& config, const Tensor& x, const Tensor& weight,
                const Tensor& bias) {
  if (x.is_floating_point()) return detail::convolve_floats(config, x, weight, bias);
  detail::check_convolution_dtypes(config.op, x, weight, bias);
  if (!x.is_complex()) return detail::convolve_integers(config, x, weight, bias);
  const auto part = [&](const Tensor& a, const Tensor& b, const Tensor& offset = {}) {
    return detail::convolve_floats(config, a, b, offset);
  };
  // Each part is used twice, so its gaps are closed once.
  const Tensor x_real = x.real().clone();
  const Tensor x_imag = x.imag().clone();
  const Tensor real = part(x_real, weight.real(), bias.defined() ? bias.real() : bias);
  const Tensor imag = part(x_real, weight.imag(), bias.defined() ? bias.imag() : bias);
  return complex(real - part(x_imag, weight.imag()), imag + part(x_imag, weight.real()));
}

/// Sets the padding for "same". If the total along a dim is odd, the extra zero is appended to the
/// input.
Tensor padded_to_same(ConvolutionCall& config, const Tensor& x, const Tensor& weight) {
  kernels::ConvolutionGeometry& geometry = config.geometry;
  RETAPE_CHECK(std::ranges::max(geometry.stride) == 1, ValueError,
               R"({}: padding "same" needs a stride of 1, got {})", config.op, geometry.stride);
  Shape extra;
  for (int64_t d = 0; d < geometry.stride.size(); ++d) {
    const int64_t total = geometry.dilation[d] * (weight.size(2 + d) - 1);
    geometry.padding[d] = total / 2;
    extra.push_back(total % 2);
  }
  return extended(x, extra);
}

Tensor forward(ConvolutionCall config, bool same, const Tensor& input, const Tensor& weight,
               const Tensor& bias) {
  Tensor x = checked_batch(config, input, weight, bias);
  if (same) x = padded_to_same(config, x, weight);
  for (int64_t d = 0; d < x.dim() - 2; ++d) {
    config.result.push_back(
        detail::window_count(config.op, x.size(2 + d), window_along(config.geometry, weight, d)));
  }
  const Tensor result = convolve(config, x, weight, bias);
  return input.dim() == x.dim() ? result : result.squeeze(0);
}

int64_t transposed_size(const char* op, int64_t length, kernels::Window window,
                        int64_t output_padding) {
  const auto [size, stride, padding, dilation] = window;
  RETAPE_CHECK(output_padding >= 0 && output_padding < std::max(stride, dilation), ValueError,
               "{}: output_padding must be at least 0 and below the stride or the dilation, got "
               "{}, {} and {}",
               op, output_padding, stride, dilation);
  RETAPE_CHECK(length > 0 && length <= INT32_MAX, ShapeError,
               "{}: a spatial dim has from 1 to 2^31 - 1 elements, got {}", op, length);
  const int64_t full = detail::covered_length(length, window) + output_padding;
  RETAPE_CHECK(full > 2 * padding, ShapeError,
               "{}: a padding of {} on both sides leaves nothing of a result of size {}", op,
               padding, full);
  return full - 2 * padding;
}

Tensor transposed(ConvolutionCall config, const Shape& output_padding, const Tensor& input,
                  const Tensor& weight, const Tensor& bias) {
  const Tensor x = checked_batch(config, input, weight, bias);
  // Each whole stride of output padding is equivalent to one more input element of zero, so the
  // input is extended by those, and only the remainder stays as output padding.
  Shape extra;
  for (int64_t d = 0; d < x.dim() - 2; ++d) {
    config.result.push_back(transposed_size(
        config.op, x.size(2 + d), window_along(config.geometry, weight, d), output_padding[d]));
    extra.push_back(output_padding[d] / config.geometry.stride[d]);
    config.output_padding.push_back(output_padding[d] % config.geometry.stride[d]);
  }
  detail::checked_numel(config.op, config.result);
  const Tensor result = convolve(config, extended(x, extra), weight, bias);
  return input.dim() == x.dim() ? result : result.squeeze(0);
}

}  // namespace

void detail::check_convolution_dtypes(const char* op, const Tensor& x, const Tensor& weight,
                                      const Tensor& bias) {
  RETAPE_CHECK(weight.dtype() == x.dtype(), DTypeError, "{}: the input is {}, but the weight is {}",
               op, x.dtype(), weight.dtype());
  RETAPE_CHECK(!bias.defined() || bias.dtype() == x.dtype(), DTypeError,
               "{}: the input is {}, but the bias is {}", op, x.dtype(), bias.dtype());
}

Tensor conv1d(const Tensor& input, const Tensor& weight, const Tensor& bias,
              const Conv1dOptions& options) {
  return forward({"conv1d", geometry_of(options)}, options.padding.same, input, weight, bias);
}

Tensor conv2d(const Tensor& input, const Tensor& weight, const Tensor& bias,
              const Conv2dOptions& options) {
  return forward({"conv2d", geometry_of(options)}, options.padding.same, input, weight, bias);
}

Tensor conv3d(const Tensor& input, const Tensor& weight, const Tensor& bias,
              const Conv3dOptions& options) {
  return forward({"conv3d", geometry_of(options)}, options.padding.same, input, weight, bias);
}

Tensor conv_transpose1d(const Tensor& input, const Tensor& weight, const Tensor& bias,
                        const ConvTranspose1dOptions& options) {
  return transposed(
      {.op = "conv_transpose1d", .geometry = geometry_of(options), .transposed = true},
      as_list(options.output_padding, 0), input, weight, bias);
}

Tensor conv_transpose2d(const Tensor& input, const Tensor& weight, const Tensor& bias,
                        const ConvTranspose2dOptions& options) {
  return transposed(
      {.op = "conv_transpose2d", .geometry = geometry_of(options), .transposed = true},
      as_list(options.output_padding, 0), input, weight, bias);
}

Tensor conv_transpose3d(const Tensor& input, const Tensor& weight, const Tensor& bias,
                        const ConvTranspose3dOptions& options) {
  return transposed(
      {.op = "conv_transpose3d", .geometry = geometry_of(options), .transposed = true},
      as_list(options.output_padding, 0), input, weight, bias);
}

}  // namespace retape
