// Activations that are made of other ops.

#include <cmath>

#include "families.h"
#include "retape/core/layout.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"

namespace retape {
namespace {

void check_activation_dtype(const char* op, const Tensor& x, bool is_defined) {
  RETAPE_CHECK(is_defined, DTypeError, "{}: it is not defined for {}; convert the tensor with to()",
               op, x.dtype());
}

/// In float32 if `x` has 16 bits, so that only the result is rounded.
Tensor for_activation(const Tensor& x) { return x.to(detail::widened(x.dtype())); }

Tensor is_under_threshold(const char* op, const Tensor& x, const Scalar& limit,
                          const Scalar& value) {
  check_activation_dtype(op, x, x.dtype() != bool_ && !x.is_complex());
  RETAPE_CHECK(!is_complex(limit.dtype()) && !is_complex(value.dtype()), DTypeError,
               "{}: the threshold and the value must be real", op);
  limit.check_fits(op, x.dtype());
  value.check_fits(op, x.dtype());
  if (x.is_floating_point()) return for_activation(x) <= limit;
  return is_floating_point(limit.dtype()) ? x.to(float64) <= limit : x.to(int64) <= limit;
}

}  // namespace

Tensor celu(const Tensor& x, const CeluOptions& options) {
  const double alpha = options.alpha;
  check_activation_dtype("celu", x, x.is_floating_point());
  RETAPE_CHECK(std::isnormal(alpha), ValueError, "celu: alpha must be finite and not 0, got {}",
               alpha);
  if (alpha == 1) return elu(x);
  const Tensor wide = for_activation(x);
  if (alpha > 0) return elu(leaky_relu(wide, {1 / alpha}), {alpha}).to(x.dtype());
  const Tensor rises = wide > 0;
  return where(rises, wide, alpha * (where(rises, 0, wide) / alpha).expm1()).to(x.dtype());
}

Tensor celu_(const Tensor& x, const CeluOptions& options) {
  if (options.alpha == 1 && x.is_floating_point()) return elu_(x);
  // The backward reads the old values.
  return x.copy_(celu(x.clone(), options));
}

Tensor softsign(const Tensor& x) {
  check_activation_dtype("softsign", x, x.dtype() != bool_);
  const DType dtype = is_inexact(x.dtype()) ? x.dtype() : get_default_dtype();
  const Tensor wide = x.to(detail::widened(dtype));
  return (wide / (wide.abs() + 1)).to(dtype);
}

Tensor softshrink(const Tensor& x, const SoftshrinkOptions& options) {
  const double lambd = options.lambd;
  check_activation_dtype("softshrink", x, x.is_floating_point());
  RETAPE_CHECK(lambd >= 0 && std::isfinite(lambd), ValueError,
               "softshrink: lambd must be finite and at least 0, got {}", lambd);
  Scalar(lambd).check_fits("softshrink", x.dtype());
  const Tensor wide = for_activation(x);
  return (wide - wide.clamp(-lambd, lambd)).to(x.dtype());
}

Tensor threshold(const Tensor& x, const Scalar& limit, const Scalar& value) {
  return x.masked_fill(is_under_threshold("threshold", x, limit, value), value);
}

Tensor threshold_(const Tensor& x, const Scalar& limit, const Scalar& value) {
  return x.masked_fill_(is_under_threshold("threshold_", x, limit, value), value);
}

Tensor softmin(const Tensor& x, int64_t dim, const DTypeOptions& options) {
  check_activation_dtype("softmin", x, x.dtype() != bool_);
  const Tensor scores = x.to(options.dtype.value_or(x.dtype()));
  check_activation_dtype("softmin", scores, scores.is_floating_point() || x.numel() == 0);
  return (-scores).softmax(detail::wrap_dim("softmin", dim, x.dim()));
}

int64_t detail::softmax_dim(const char* op, const Tensor& x, std::optional<int64_t> dim) {
  RETAPE_CHECK(
      dim || x.dim() == 1 || x.dim() == 2, ShapeError,
      "{}: give a dim, which only an input of one or two dims may go without; the shape is {}", op,
      x.shape());
  return dim.value_or(-1);
}

void detail::register_composed_activation_ops() {
  OpFamily("activation").add_composites({"celu", "softsign", "softshrink", "threshold", "softmin"});
}

}  // namespace retape
