// Pointwise ops that only call others.

#include <numbers>

#include "families.h"
#include "pointwise/write_result.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"

namespace retape {
namespace {

constexpr double radians_in_a_degree = std::numbers::pi / 180;

Tensor converted_angle(const char* op, const Tensor& x, double factor) {
  detail::require_not_complex(op, x.dtype());
  return x * factor;
}

/// Each NaN gives way to the other operand, which then gets the whole gradient.
Tensor ignoring_nan(const char* op, Tensor (*choose)(const Operand&, const Operand&),
                    const Tensor& a, const Tensor& b) {
  detail::broadcast_shapes(op, a.shape(), b.shape());
  if (!is_inexact(detail::require_not_complex(op, result_type(a, b)))) return choose(a, b);
  return choose(where(a.isnan(), b, a), where(b.isnan(), a, b));
}

}  // namespace

Tensor Tensor::deg2rad() const { return converted_angle("deg2rad", *this, radians_in_a_degree); }

const Tensor& Tensor::deg2rad_() const {
  if (is_floating_point()) return mul_(radians_in_a_degree);
  detail::write_pointwise_result("deg2rad", *this, deg2rad());
  return *this;
}

Tensor Tensor::rad2deg() const {
  return converted_angle("rad2deg", *this, 1 / radians_in_a_degree);
}

const Tensor& Tensor::rad2deg_() const {
  if (is_floating_point()) return mul_(1 / radians_in_a_degree);
  detail::write_pointwise_result("rad2deg", *this, rad2deg());
  return *this;
}

Tensor fmax(const Operand& a, const Operand& b) { return ignoring_nan("fmax", maximum, *a, *b); }
Tensor fmin(const Operand& a, const Operand& b) { return ignoring_nan("fmin", minimum, *a, *b); }
Tensor Tensor::fmax(const Operand& other) const { return retape::fmax(*this, other); }
Tensor Tensor::fmin(const Operand& other) const { return retape::fmin(*this, other); }

Tensor Tensor::heaviside(const Tensor& values) const {
  detail::require_not_complex("heaviside", dtype());
  RETAPE_CHECK(values.dtype() == dtype(), DTypeError,
               "heaviside: the values must be {} like the input, got {}", dtype(), values.dtype());
  detail::broadcast_shapes("heaviside", shape(), values.shape());
  return retape::where(eq(0), values, gt(0));
}

const Tensor& Tensor::heaviside_(const Tensor& values) const {
  detail::write_pointwise_result("heaviside", *this, heaviside(values));
  return *this;
}

void detail::register_composed_pointwise_ops() {
  OpFamily("unary").add_composites({"deg2rad", "rad2deg"});
  OpFamily("binary").add_composites({"fmax", "fmin", "heaviside"});
}

}  // namespace retape
