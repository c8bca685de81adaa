#include "families.h"
#include "pointwise/pointwise.h"

namespace retape {
namespace {

using detail::apply;
using detail::apply_in_place;
using pointwise::Add;
using pointwise::AddScaled;
using pointwise::Sub;

bool is_unscaled(const AlphaOptions& options) {
  return options.alpha.dtype() == int64 && options.alpha.equals(1);
}

const Scalar& checked_alpha(const char* op, const Operand& a, const Operand& b,
                            const AlphaOptions& options) {
  const DType alpha = options.alpha.dtype();
  const DType dtype = result_type(a, b);
  RETAPE_CHECK(alpha == int64 || (alpha == bool_ ? dtype == bool_ : can_cast(alpha, dtype)),
               DTypeError, "{}: an alpha of {} cannot scale a result of {}", op, options.alpha,
               dtype);
  return options.alpha;
}

Scalar negated_alpha(const Operand& a, const Operand& b, const AlphaOptions& options) {
  return neg(*Operand(checked_alpha("sub", a, b, options))).item();
}

void check_subtractable(const Operand& a, const Operand& b) {
  RETAPE_CHECK(a->dtype() != bool_ && b->dtype() != bool_, DTypeError,
               "sub: it is not defined for bool; use logical_xor, or logical_not to invert a mask");
}

}  // namespace

Tensor add(const Operand& a, const Operand& b, const AlphaOptions& options) {
  if (is_unscaled(options)) return apply<Add>(*a, *b);
  return apply<AddScaled>(*a, *b, *Operand(checked_alpha("add", a, b, options)));
}

Tensor Tensor::add(const Operand& other, const AlphaOptions& options) const {
  return retape::add(*this, other, options);
}

const Tensor& Tensor::add_(const Operand& other, const AlphaOptions& options) const {
  if (is_unscaled(options)) return apply_in_place<Add>(*this, *other);
  return apply_in_place<AddScaled>(*this, *other,
                                   *Operand(checked_alpha("add_", *this, other, options)));
}

Tensor sub(const Operand& a, const Operand& b, const AlphaOptions& options) {
  check_subtractable(a, b);
  if (is_unscaled(options)) return apply<Sub>(*a, *b);
  return apply<AddScaled>(*a, *b, *Operand(negated_alpha(a, b, options)));
}

Tensor Tensor::sub(const Operand& other, const AlphaOptions& options) const {
  return retape::sub(*this, other, options);
}

const Tensor& Tensor::sub_(const Operand& other, const AlphaOptions& options) const {
  check_subtractable(*this, other);
  if (is_unscaled(options)) return apply_in_place<Sub>(*this, *other);
  return apply_in_place<AddScaled>(*this, *other, *Operand(negated_alpha(*this, other, options)));
}

RETAPE_BINARY(mul, Mul)

Tensor div(const Operand& a, const Operand& b, const DivOptions& /*options*/) {
  return apply<pointwise::Div>(*a, *b);
}
Tensor Tensor::div(const Operand& other, const DivOptions& options) const {
  return retape::div(*this, other, options);
}
const Tensor& Tensor::div_(const Operand& other, const DivOptions& /*options*/) const {
  return apply_in_place<pointwise::Div>(*this, *other);
}

void detail::register_arithmetic_ops() {
  add_pointwise(OpFamily("arithmetic"), pointwise::Arithmetic());
}

}  // namespace retape
