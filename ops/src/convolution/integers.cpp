// No library convolves integers, so they go through matmul, which is exact.

#include <algorithm>

#include "convolution/convolution.h"
#include "retape/tensor.h"

namespace retape::detail {
namespace {

using Geometry = kernels::ConvolutionGeometry;

/// `x` is padded already.
Tensor multiply_patches(const Tensor& x, const Tensor& weight, const Geometry& geometry,
                        const Shape& result) {
  Tensor patches = x;
  for (int64_t d = 2; d < x.dim(); ++d) {
    const int64_t dilation = geometry.dilation[d - 2];
    const int64_t reach = dilation * (weight.size(d) - 1) + 1;
    patches = patches.unfold(d, reach, geometry.stride[d - 2]).slice(-1, {}, {}, dilation);
  }
  // From (batch, channels, positions..., taps...) to (batch, groups, channels * taps, positions).
  patches =
      patches.flatten(x.dim()).flatten(2, -2).mT().unflatten(1, {geometry.groups, weight.size(1)});
  const Tensor filters = weight.flatten(1).unflatten(0, {geometry.groups, -1});
  return filters.matmul(patches.flatten(2, 3)).reshape(result);
}

Tensor forward(const ConvolutionCall& config, const Tensor& x, const Tensor& weight) {
  Shape sizes;
  for (const int64_t padding : config.geometry.padding) {
    sizes.insert(0, padding);
    sizes.insert(0, padding);
  }
  return multiply_patches(pad(x, sizes), weight, config.geometry, config.result);
}

/// The input, spread out by the stride, is convolved with the mirrored weight.
Tensor transposed(const ConvolutionCall& config, const Tensor& x, const Tensor& weight) {
  Geometry geometry = config.geometry;
  Tensor spread = x;
  Tensor mirrored = weight.unflatten(0, {geometry.groups, -1}).transpose(1, 2).flatten(0, 1);
  for (int64_t d = 2; d < x.dim(); ++d) {
    const int64_t stride = std::exchange(geometry.stride[d - 2], 1);
    const int64_t padding = geometry.padding[d - 2];
    const int64_t margin = geometry.dilation[d - 2] * (weight.size(d) - 1);
    Shape shape = spread.shape();
    shape[d] = config.result[d] + 2 * padding + margin;
    const Tensor wider = spread.new_zeros(shape);
    wider.slice(d, margin, {}, stride).narrow(d, 0, x.size(d)).copy_(spread);
    spread = wider.narrow(d, padding, config.result[d] + margin);
    mirrored = mirrored.flip(d);
  }
  return multiply_patches(spread, mirrored, geometry, config.result);
}

}  // namespace

Tensor convolve_integers(const ConvolutionCall& config, const Tensor& x, const Tensor& weight,
                         const Tensor& bias) {
  RETAPE_CHECK(x.dtype() != bool_, DTypeError, "{}: expected numbers, got bool", config.op);
  const bool is_plain = !config.transposed && std::ranges::max(config.geometry.dilation) == 1;
  RETAPE_CHECK(is_plain || x.dtype() == int64, DTypeError,
               "{}: a dilated or transposed convolution takes no integers but int64, got {}",
               config.op, x.dtype());
  RETAPE_CHECK(weight.device() == x.device(), DeviceError,
               "{}: the input is on {}, but the weight is on {}", config.op, x.device(),
               weight.device());
  Tensor result = config.transposed ? transposed(config, x, weight) : forward(config, x, weight);
  return bias.defined() ? result + per_channel(bias, x.dim()) : result;
}

}  // namespace retape::detail
