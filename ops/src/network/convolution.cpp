// A convolution is bilinear, so it and its two gradients are each other's derivatives.

#include "families.h"
#include "network/window.h"
#include "retape/core/layout.h"
#include "retape/core/make.h"
#include "retape/kernels/products.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"

namespace retape {
namespace {

using Geometry = kernels::ConvolutionGeometry;

/// An activation or a weight, which is channels last if one of the tensors it comes from is.
Tensor allocate(const Shape& shape, const Tensor& a, const Tensor& b) {
  const bool channels_last = detail::prefers_channels_last(a) || detail::prefers_channels_last(b);
  if (!channels_last) return detail::make_empty(shape, a.dtype(), a.device());
  detail::checked_numel("convolution", shape);
  return detail::make_strided(shape, detail::channels_last_strides(shape), a.dtype(), a.device());
}

/// A bias, shaped to broadcast over an output of the given rank.
Tensor per_channel(const Tensor& bias, int64_t rank) {
  Shape shape = Shape::filled(rank - 1, 1);
  shape[0] = bias.numel();
  return bias.view(shape);
}

Tensor bias_grad(const Tensor& g) {
  Dims dims = 0;
  for (int64_t d = 2; d < g.dim(); ++d) dims.push_back(d);
  return g.sum(dims);
}

void save_each_for_the_other(Saver& saver) {
  if (saver.wants(0)) saver.input(1);
  if (saver.wants(1)) saver.input(0);
}

Tensor convolve(const Geometry& geometry, const Tensor& x, const Tensor& weight,
                const Tensor& bias = {});

/// Inputs: the output's gradient and the weight.
struct InputGradient {
  static constexpr const char* name = "convolution_input_gradient";
  Geometry geometry;
  Shape shape;

  Tensor forward(const Tensor& g, const Tensor& weight) const {
    Tensor result = allocate(shape, g, weight);
    if (g.numel() == 0 || result.numel() == 0) return result.zero_();
    kernels::convolution_backward.on(g)(geometry, {.input = result, .output = g}, {}, weight);
    return result;
  }
  static void save(Saver& saver) { save_each_for_the_other(saver); }
  TensorList backward(const Context& c) const;
};

/// Inputs: the output's gradient and the input.
struct WeightGradient {
  static constexpr const char* name = "convolution_weight_gradient";
  Geometry geometry;
  Shape shape;

  Tensor forward(const Tensor& g, const Tensor& x) const {
    Tensor result = allocate(shape, g, x);
    if (g.numel() == 0 || x.numel() == 0) return result.zero_();
    kernels::convolution_backward.on(g)(geometry, {.weight = result, .output = g}, x, {});
    return result;
  }
  static void save(Saver& saver) { save_each_for_the_other(saver); }
  TensorList backward(const Context& c) const {
    return {
        c.wants(0) ? convolve(geometry, c.input(1), c.grad()) : Tensor(),
        c.wants(1) ? call(InputGradient{geometry, c.shape(1)}, c.input(0), c.grad()) : Tensor()};
  }
};

TensorList InputGradient::backward(const Context& c) const {
  return {c.wants(0) ? convolve(geometry, c.grad(), c.input(1)) : Tensor(),
          c.wants(1) ? call(WeightGradient{geometry, c.shape(1)}, c.input(0), c.grad()) : Tensor()};
}

struct Convolution {
  static constexpr const char* name = "convolution";
  static constexpr unsigned optional_inputs = 0b100;
  const char* op;
  Geometry geometry;

  Tensor forward(const Tensor& x, const Tensor& weight, const Tensor& bias) const {
    check(x, weight, bias);
    Shape shape = {x.size(0), weight.size(0)};
    for (int64_t d = 0; d < geometry.stride.size(); ++d) {
      shape.push_back(detail::window_count(
          op, x.size(2 + d),
          {weight.size(2 + d), geometry.stride[d], geometry.padding[d], geometry.dilation[d]}));
    }
    Tensor result = allocate(shape, x, weight);
    if (x.numel() == 0 || result.numel() == 0) {
      return bias.defined() ? result.copy_(per_channel(bias, x.dim())) : result.zero_();
    }
    kernels::convolution.on(x)(geometry, {x, weight, bias, result});
    return result;
  }
  static void save(Saver& saver) { save_each_for_the_other(saver); }
  TensorList backward(const Context& c) const {
    const Tensor& g = c.grad();
    if (!c.recording() && c.wants(1) && g.numel() > 0 && c.input(0).numel() > 0) return fused(c);
    return {c.wants(0) ? call(InputGradient{geometry, c.shape(0)}, g, c.input(1)) : Tensor(),
            c.wants(1) ? call(WeightGradient{geometry, c.shape(1)}, g, c.input(0)) : Tensor(),
            c.wants(2) ? bias_grad(g) : Tensor()};
  }

  // One call, so that the bias's gradient comes from the same pass as the weight's.
  TensorList fused(const Context& c) const {
    const Tensor& x = c.input(0);
    const Tensor weight = c.wants(0) ? c.input(1) : Tensor();
    const kernels::ConvolutionTensors grads{
        .input = c.wants(0) ? allocate(x.shape(), x, weight) : Tensor(),
        .weight = allocate(c.shape(1), x, c.grad()),
        .bias = c.wants(2) ? empty(c.shape(2), x.options()) : Tensor(),
        .output = c.grad()};
    kernels::convolution_backward.on(x)(geometry, grads, x, weight);
    return {grads.input, grads.weight, grads.bias};
  }

  void check(const Tensor& x, const Tensor& weight, const Tensor& bias) const {
    const int64_t groups = geometry.groups;
    RETAPE_CHECK(x.is_floating_point(), DTypeError, "{}: expected a floating-point input, got {}",
                 op, x.dtype());
    RETAPE_CHECK(weight.dtype() == x.dtype(), DTypeError,
                 "{}: the input is {}, but the weight is {}", op, x.dtype(), weight.dtype());
    RETAPE_CHECK(groups > 0, ValueError, "{}: groups must be positive, got {}", op, groups);
    RETAPE_CHECK(weight.size(0) >= groups && weight.size(0) % groups == 0, ShapeError,
                 "{}: the output channels of a weight of shape {} do not split into {} groups", op,
                 weight.shape(), groups);
    RETAPE_CHECK(x.size(1) == weight.size(1) * groups, ShapeError,
                 "{}: a weight of shape {} in {} groups takes {} channels, but the input has {}",
                 op, weight.shape(), groups, weight.size(1) * groups, x.size(1));
    if (!bias.defined()) return;
    RETAPE_CHECK(bias.dtype() == x.dtype(), DTypeError, "{}: the input is {}, but the bias is {}",
                 op, x.dtype(), bias.dtype());
    RETAPE_CHECK(bias.shape() == Shape(weight.size(0)), ShapeError,
                 "{}: expected a bias for {} output channels, got shape {}", op, weight.size(0),
                 bias.shape());
  }
};

Tensor convolve(const Geometry& geometry, const Tensor& x, const Tensor& weight,
                const Tensor& bias) {
  return call(Convolution{Convolution::name, geometry}, x, weight, bias);
}

Shape as_list(Size2 pair, int64_t unless_given) {
  return pair.given ? Shape{pair[0], pair[1]} : Shape::filled(2, unless_given);
}

}  // namespace

Tensor conv2d(const Tensor& input, const Tensor& weight, const Tensor& bias,
              const Conv2dOptions& options) {
  RETAPE_CHECK((input.dim() == 3 || input.dim() == 4) && weight.dim() == 4, ShapeError,
               "conv2d: expected an input of 3 or 4 dims and a weight of 4, got {} and {}",
               input.shape(), weight.shape());
  if (input.dim() == 3) return conv2d(input.unsqueeze(0), weight, bias, options).squeeze(0);
  const Geometry geometry{as_list(options.stride, 1), as_list(options.padding, 0),
                          as_list(options.dilation, 1), options.groups};
  return call(Convolution{"conv2d", geometry}, input, weight, bias);
}

void detail::register_convolution_ops() {
  OpFamily("layers").add<Convolution, InputGradient, WeightGradient>().add_composites({"conv2d"});
}

}  // namespace retape
