// Signs, neighbours and shifts.

#include <cmath>

#include "families.h"
#include "pointwise/pointwise.h"
#include "pointwise/write_result.h"

namespace retape {
namespace {

bool is_16_bit_float(DType dtype) { return dtype == float16 || dtype == bfloat16; }

// The kernel steps in float32, which rounds back to where it began. So a longer step is added, of
// between 5/8 and 5/4 of the gap to the neighbour.
Tensor next_16_bit_float(const Tensor& a, const Tensor& b, DType dtype) {
  const Tensor from = a.to(dtype).to(float32);
  const Tensor toward = b.to(dtype).to(float32);
  Tensor start = detail::apply<pointwise::Nextafter>(from, toward);
  const bool is_half = dtype == float16;
  if (is_half) start = start.clamp(-0x1p16, 0x1p16);
  const Tensor length = (start.detach().abs() * (is_half ? 0x5p-13 : 0x5p-10))
                            .clamp(is_half ? 0x3p-26 : 0x3p-135, 0x1p121);
  return (start - (from.detach() - toward.detach()).sign() * length).to(dtype);
}

}  // namespace

RETAPE_BINARY(copysign, Copysign)
RETAPE_BINARY(bitwise_left_shift, BitwiseLeftShift)
RETAPE_BINARY(bitwise_right_shift, BitwiseRightShift)

Tensor Tensor::signbit() const {
  return is_inexact(dtype()) ? detail::apply<pointwise::Signbit>(*this) : lt(0);
}

Tensor Tensor::isposinf() const {
  detail::require_not_complex("isposinf", dtype());
  return eq(HUGE_VAL);
}

Tensor Tensor::isneginf() const {
  detail::require_not_complex("isneginf", dtype());
  return eq(-HUGE_VAL);
}

Tensor Tensor::nextafter(const Tensor& other) const {
  const DType promoted = result_type(*this, other);
  return is_16_bit_float(promoted) ? next_16_bit_float(*this, other, promoted)
                                   : detail::apply<pointwise::Nextafter>(*this, other);
}

const Tensor& Tensor::nextafter_(const Tensor& other) const {
  if (!is_16_bit_float(result_type(*this, other))) {
    return detail::apply_in_place<pointwise::Nextafter>(*this, other);
  }
  detail::write_pointwise_result("nextafter", *this, nextafter(other));
  return *this;
}

void detail::register_bit_ops() {
  using namespace pointwise;
  OpFamily("binary").add<Pointwise<Copysign>, Pointwise<Nextafter>>();
  OpFamily("logic").add<Pointwise<BitwiseLeftShift>, Pointwise<BitwiseRightShift>>();
  OpFamily("comparison").add<Pointwise<Signbit>>().add_composites({"isposinf", "isneginf"});
}

}  // namespace retape
