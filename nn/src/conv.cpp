#include "retape/nn/conv.h"

#include "parameter.h"
#include "retape/core/layout.h"

namespace retape::nn {
namespace {

void check_at_least(std::string_view name, Size2 size, int64_t least) {
  RETAPE_CHECK(size[0] >= least && size[1] >= least, ValueError,
               "Conv2d: {} must be at least {}, got ({}, {})", name, least, size[0],
               size[1]);
}

}  // namespace

Conv2d::Conv2d(int64_t in_channels, int64_t out_channels, Size2 kernel_size,
               const Conv2dOptions& options)
    : geometry_{options.stride, options.padding, options.dilation, options.groups} {
  RETAPE_CHECK(in_channels >= 0 && out_channels >= 0, ShapeError,
               "Conv2d: channel counts cannot be negative, got {} and {}", in_channels,
               out_channels);
  const int64_t groups = options.groups;
  RETAPE_CHECK(groups > 0 && in_channels % groups == 0 && out_channels % groups == 0, ValueError,
               "Conv2d: groups must be positive and divide both {} and {} channels, got {}",
               in_channels, out_channels, groups);
  check_at_least("kernel_size", kernel_size, 1);
  check_at_least("stride", options.stride, 1);
  check_at_least("padding", options.padding, 0);
  check_at_least("dilation", options.dilation, 1);

  const Shape shape{out_channels, in_channels / groups, kernel_size[0], kernel_size[1]};
  const int64_t fan_in = detail::checked_numel("Conv2d", shape.sublist(1, shape.size()));
  const TensorOptions type{.dtype = options.dtype, .device = options.device};
  weight = detail::make_parameter("Conv2d", shape, fan_in, type);
  if (options.bias) bias = detail::make_parameter("Conv2d", out_channels, fan_in, type);
}

void Conv2d::members(Visitor& visitor) {
  visitor("weight", weight);
  visitor("bias", bias);
}

Tensor Conv2d::forward(const Tensor& input) const { return conv2d(input, weight, bias, geometry_); }

}  // namespace retape::nn
