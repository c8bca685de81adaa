#include <cmath>

#include "families.h"
#include "pointwise/pointwise.h"
#include "retape/core/layout.h"

namespace retape {
namespace {

using detail::apply;
using detail::apply_in_place;

/// As in PyTorch, the result keeps the dtype of `x`, so for integers the bounds are cut to that.
ClampOptions bounds_for(const char* op, const Tensor& x, double low, double high) {
  RETAPE_CHECK(x.dtype() != bool_ && !x.is_complex(), DTypeError,
               "{}: it is not defined for {}; convert the operands with to()", op, x.dtype());
  RETAPE_CHECK(!(low > high), ValueError, "{}: min_val {} is above max_val {}", op, low, high);
  if (x.is_floating_point()) return {low, high};
  RETAPE_CHECK(low > -1 || x.dtype() != uint8, ValueError,
               "{}: uint8 cannot hold the negative bound {}", op, low);
  for (const Scalar bound : {std::trunc(low), std::trunc(high)}) bound.check_fits(op, x.dtype());
  return {Scalar(low).to<int64_t>(), Scalar(high).to<int64_t>()};
}

void check_real_if_recorded(const char* op, const Tensor& x) {
  RETAPE_CHECK(!x.is_complex() || !x.requires_grad() || !is_grad_enabled(), AutogradError,
               "{}: as in PyTorch it has no derivative for {}; write x * sigmoid(x)", op,
               x.dtype());
}

}  // namespace

#define RETAPE_ACTIVATION(name, F)                                \
  Tensor name(const Tensor& x) { return apply<pointwise::F>(x); } \
  Tensor name##_(const Tensor& x) { return apply_in_place<pointwise::F>(x); }

RETAPE_UNARY(relu, Relu)
RETAPE_ACTIVATION(selu, Selu)
RETAPE_ACTIVATION(mish, Mish)
RETAPE_ACTIVATION(hardswish, Hardswish)
RETAPE_ACTIVATION(hardsigmoid, Hardsigmoid)

Tensor silu(const Tensor& x) {
  check_real_if_recorded("silu", x);
  return apply<pointwise::Silu>(x);
}

Tensor silu_(const Tensor& x) {
  check_real_if_recorded("silu_", x);
  return apply_in_place<pointwise::Silu>(x);
}

Tensor logsigmoid(const Tensor& x) { return apply<pointwise::Logsigmoid>(x); }

Tensor gelu(const Tensor& x, const GeluOptions& options) {
  if (options.approximate == GeluApproximation::tanh) return apply<pointwise::GeluTanh>(x);
  return apply<pointwise::Gelu>(x);
}

Tensor leaky_relu(const Tensor& x, const LeakyReluOptions& options) {
  return apply<pointwise::LeakyRelu>(x, *Operand(options.negative_slope));
}

Tensor leaky_relu_(const Tensor& x, const LeakyReluOptions& options) {
  return apply_in_place<pointwise::LeakyRelu>(x, *Operand(options.negative_slope));
}

Tensor elu(const Tensor& x, const EluOptions& options) {
  return apply<pointwise::Elu>(x, *Operand(options.alpha));
}

Tensor elu_(const Tensor& x, const EluOptions& options) {
  return apply_in_place<pointwise::Elu>(x, *Operand(options.alpha));
}

Tensor softplus(const Tensor& x, const SoftplusOptions& options) {
  return apply<pointwise::Softplus>(x, *Operand(options.beta), *Operand(options.threshold));
}

Tensor relu6(const Tensor& x) { return x.clamp(bounds_for("relu6", x, 0, 6)); }
Tensor relu6_(const Tensor& x) { return x.clamp_(bounds_for("relu6_", x, 0, 6)); }

Tensor hardtanh(const Tensor& x, const HardtanhOptions& options) {
  return x.clamp(bounds_for("hardtanh", x, options.min_val, options.max_val));
}

Tensor hardtanh_(const Tensor& x, const HardtanhOptions& options) {
  return x.clamp_(bounds_for("hardtanh_", x, options.min_val, options.max_val));
}

Tensor prelu(const Tensor& x, const Tensor& weight) {
  RETAPE_CHECK(x.is_floating_point() && weight.is_floating_point(), DTypeError,
               "prelu: expected floating-point operands, got {} and {}", x.dtype(), weight.dtype());
  const int64_t channels = x.dim() > 1 ? x.size(1) : 1;
  RETAPE_CHECK(weight.dim() <= 1 && (weight.numel() == 1 || weight.numel() == channels), ShapeError,
               "prelu: an input of shape {} takes one slope or one for each channel, got shape {}",
               x.shape(), weight.shape());
  Shape along_channels = Shape::filled(x.dim(), 1);
  if (x.dim() > 1) along_channels[1] = weight.numel();
  return apply<pointwise::Prelu>(x, weight.view(along_channels));
}

Tensor glu(const Tensor& x, int64_t dim) {
  RETAPE_CHECK(x.dim() > 0 && x.size(detail::wrap_dim("glu", dim, x.dim())) % 2 == 0, ShapeError,
               "glu: dim {} must have an even size, but the shape is {}", dim, x.shape());
  const int64_t half = x.size(dim) / 2;
  const std::vector<Tensor> halves = x.split({half, half}, dim);
  return apply<pointwise::Glu>(halves[0], halves[1]);
}

void detail::register_activation_ops() {
  add_pointwise(OpFamily("activation").add_composites({"relu6", "hardtanh"}),
                pointwise::Activation());
}

}  // namespace retape
