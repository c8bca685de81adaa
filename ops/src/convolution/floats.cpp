// A convolution is bilinear, so it and its two gradients are each other's derivatives.

#include "bilinear.h"
#include "convolution/convolution.h"
#include "families.h"
#include "retape/core/layout.h"
#include "retape/core/make.h"
#include "retape/ops/attributes.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"
#include "shapes_fit.h"

namespace retape::detail {
namespace {

using Geometry = kernels::ConvolutionGeometry;

/// An activation or a weight, which is channels last if one of the tensors it comes from is.
Tensor allocate(const Shape& shape, const Tensor& a, const Tensor& b) {
  const bool channels_last = prefers_channels_last(a) || prefers_channels_last(b);
  if (!channels_last) return make_empty(shape, a.dtype(), a.device());
  checked_numel("convolution", shape);
  return make_strided(shape, channels_last_strides(shape), a.dtype(), a.device());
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

Tensor convolve(const Geometry& geometry, const Tensor& x, const Tensor& weight);

Shape spatial_sizes(const Shape& shape) { return shape.sublist(2, shape.size()); }

/// An input of a batched call with the samples side by side in its channels, and the reverse.
Tensor samples_as_channels(const BatchContext& b, int64_t index) {
  return b.batched(index).transpose(0, 1).flatten(1, 2);
}

Tensor channels_as_samples(const BatchContext& b, const Tensor& result) {
  return result.unflatten(1, {b.size(), result.size(1) / b.size()}).transpose(0, 1);
}

/// The batching rule of an op on activations, a weight and perhaps a bias. Samples that share the
/// weight are one larger batch, and otherwise each is a group of channels.
template <class Op>
Tensor convolve_batch(Op op, const BatchContext& b) {
  const bool has_bias = b.input_count() > 2;
  const auto run = [&](const Tensor& x, const Tensor& weight, const Tensor& bias) {
    return has_bias ? call(op, x, weight, bias) : call(op, x, weight);
  };
  if (!b.is_batched(1) && !(has_bias && b.is_batched(2))) {
    return b.unfolded(run(b.folded(0), b.input(1), has_bias ? b.input(2) : Tensor()));
  }
  op.geometry.groups *= b.size();
  return channels_as_samples(
      b, run(samples_as_channels(b, 0), b.folded(1), has_bias ? b.folded(2) : Tensor()));
}

template <class Op>
Tensor convolution_tangent(const Op& op, const TangentContext& t) {
  const bool has_bias = t.input_count() > 2;
  const Tensor product = product_tangent(t, 0, [&](const Tensor& a, const Tensor& b) {
    return has_bias ? call(op, a, b, Tensor()) : call(op, a, b);
  });
  return sum_of_tangents(product, t.has(2) ? per_channel(t.of(2), t.output().dim()) : Tensor());
}

void list_geometry(const Geometry& geometry, AttributeVisitor& a) {
  a("stride", geometry.stride);
  a("padding", geometry.padding);
  a("dilation", geometry.dilation);
  a("groups", geometry.groups);
}

/// Inputs: the output's gradient and the weight.
struct InputGradient {
  static constexpr const char* name = "convolution_input_gradient";
  Geometry geometry;
  Shape sizes;  ///< of the input's spatial dims, which a stride leaves open

  Tensor forward(const Tensor& g, const Tensor& weight) const {
    check_shapes_fit(name, g.size(1) == weight.size(0));
    Shape shape = {g.size(0), weight.size(1) * geometry.groups};
    shape.append(sizes.begin(), sizes.end());
    Tensor result = allocate(shape, g, weight);
    if (g.numel() == 0 || result.numel() == 0) return result.zero_();
    kernels::convolution_backward.on(g)(geometry, {.input = result, .output = g}, {}, weight);
    return result;
  }
  static void save(Saver& saver) { save_each_for_the_other(saver); }
  TensorList backward(const Context& c) const;
  TensorList tangent(const TangentContext& t) const { return convolution_tangent(*this, t); }
  TensorList batch(const BatchContext& b) const { return convolve_batch(*this, b); }
  void attributes(AttributeVisitor& a) const { list_geometry(geometry, a); }
};

/// Inputs: the output's gradient and the input.
struct WeightGradient {
  static constexpr const char* name = "convolution_weight_gradient";
  Geometry geometry;
  Shape shape;  ///< the weight's

  Tensor forward(const Tensor& g, const Tensor& x) const {
    check_shapes_fit(name, g.size(0) == x.size(0));
    Tensor result = allocate(shape, g, x);
    if (g.numel() == 0 || x.numel() == 0) return result.zero_();
    kernels::convolution_backward.on(g)(geometry, {.weight = result, .output = g}, x, {});
    return result;
  }
  static void save(Saver& saver) { save_each_for_the_other(saver); }
  TensorList backward(const Context& c) const {
    return {c.wants(0) ? convolve(geometry, c.input(1), c.grad()) : Tensor(),
            c.wants(1)
                ? call(InputGradient{geometry, spatial_sizes(c.shape(1))}, c.input(0), c.grad())
                : Tensor()};
  }
  TensorList tangent(const TangentContext& t) const { return convolution_tangent(*this, t); }
  TensorList batch(const BatchContext& b) const {
    WeightGradient grouped = *this;
    grouped.geometry.groups *= b.size();
    grouped.shape[0] *= b.size();
    return b.unfolded(call(grouped, samples_as_channels(b, 0), samples_as_channels(b, 1)));
  }
};

TensorList InputGradient::backward(const Context& c) const {
  return {c.wants(0) ? convolve(geometry, c.grad(), c.input(1)) : Tensor(),
          c.wants(1) ? call(WeightGradient{geometry, c.shape(1)}, c.input(0), c.grad()) : Tensor()};
}

struct Convolution {
  static constexpr const char* name = "convolution";
  static constexpr AutocastRule autocast = AutocastRule::lower_precision;
  static constexpr unsigned optional_inputs = 0b100;
  const char* op;
  Geometry geometry;

  Tensor forward(const Tensor& x, const Tensor& weight, const Tensor& bias) const {
    check_convolution_dtypes(op, x, weight, bias);
    check_shapes_fit(op, x.size(1) == weight.size(1) * geometry.groups &&
                             (!bias.defined() || bias.numel() == weight.size(0)));
    Shape shape = {x.size(0), weight.size(0)};
    for (int64_t d = 0; d < x.dim() - 2; ++d) {
      shape.push_back(window_count(op, x.size(2 + d), window_along(geometry, weight, d)));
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
    return {c.wants(0) ? call(InputGradient{geometry, spatial_sizes(c.shape(0))}, g, c.input(1))
                       : Tensor(),
            c.wants(1) ? call(WeightGradient{geometry, c.shape(1)}, g, c.input(0)) : Tensor(),
            c.wants(2) ? bias_grad(g) : Tensor()};
  }

  TensorList tangent(const TangentContext& t) const { return convolution_tangent(*this, t); }
  TensorList batch(const BatchContext& b) const { return convolve_batch(*this, b); }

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
  void attributes(AttributeVisitor& a) const { list_geometry(geometry, a); }
};

/// The gradient of a convolution's input as an op of its own, with a bias.
struct TransposedConvolution {
  static constexpr const char* name = "transposed_convolution";
  static constexpr AutocastRule autocast = AutocastRule::lower_precision;
  static constexpr unsigned optional_inputs = 0b100;
  const char* op;
  Geometry geometry;
  Shape output_padding;  ///< below the stride

  Tensor forward(const Tensor& x, const Tensor& weight, const Tensor& bias) const {
    check_convolution_dtypes(op, x, weight, bias);
    // The CPU computes this pass in float32 anyway, so there the bias is added before rounding.
    const DType dtype = x.device().is_cpu() ? widened(x.dtype()) : x.dtype();
    Shape sizes;
    for (int64_t d = 0; d < x.dim() - 2; ++d) {
      const kernels::Window window = window_along(geometry, weight, d);
      sizes.push_back(covered_length(x.size(2 + d), window) - 2 * window.padding +
                      output_padding[d]);
    }
    const Tensor result = InputGradient{geometry, sizes}.forward(x.to(dtype), weight.to(dtype));
    if (bias.defined()) result.add_(per_channel(bias, x.dim()));
    return result.to(x.dtype());
  }
  static void save(Saver& saver) { save_each_for_the_other(saver); }
  TensorList backward(const Context& c) const {
    TensorList grads = InputGradient{geometry, {}}.backward(c);
    grads.push_back(c.wants(2) ? bias_grad(c.grad()) : Tensor());
    return grads;
  }
  TensorList tangent(const TangentContext& t) const { return convolution_tangent(*this, t); }
  TensorList batch(const BatchContext& b) const { return convolve_batch(*this, b); }
  void attributes(AttributeVisitor& a) const { list_geometry(geometry, a); }
};

Tensor convolve(const Geometry& geometry, const Tensor& x, const Tensor& weight) {
  return call(Convolution{Convolution::name, geometry}, x, weight, Tensor());
}

}  // namespace

Tensor convolve_floats(const ConvolutionCall& config, const Tensor& x, const Tensor& weight,
                       const Tensor& bias) {
  if (!config.transposed) return call(Convolution{config.op, config.geometry}, x, weight, bias);
  return call(TransposedConvolution{config.op, config.geometry, config.output_padding}, x, weight,
              bias);
}

void register_convolution_ops() {
  OpFamily("layers")
      .add<Convolution, TransposedConvolution, InputGradient, WeightGradient>()
      .add_composites({"conv1d", "conv2d", "conv3d", "conv_transpose1d", "conv_transpose2d",
                       "conv_transpose3d"});
}

}  // namespace retape::detail
