#include "families.h"
#include "pointwise/pointwise.h"
#include "retape/core/layout.h"

namespace retape {

RETAPE_BINARY(eq, Eq)
RETAPE_BINARY(ne, Ne)
RETAPE_BINARY(lt, Lt)
RETAPE_BINARY(le, Le)
RETAPE_BINARY(gt, Gt)
RETAPE_BINARY(ge, Ge)

Tensor Tensor::isnan() const { return detail::apply<pointwise::Isnan>(*this); }

Tensor Tensor::isinf() const { return detail::apply<pointwise::Isinf>(*this); }

Tensor Tensor::isfinite() const { return detail::apply<pointwise::Isfinite>(*this); }

Tensor Tensor::isclose(const Tensor& other, const CloseOptions& options) const {
  RETAPE_CHECK(dtype() == other.dtype(), DTypeError,
               "isclose: the operands are {} and {}; convert one of them with to()", dtype(),
               other.dtype());
  RETAPE_CHECK(options.rtol >= 0 && options.atol >= 0, ValueError,
               "isclose: tolerances cannot be negative, got rtol {} and atol {}", options.rtol,
               options.atol);
  detail::broadcast_shapes("isclose", shape(), other.shape());
  const NoGrad off;
  Tensor close = eq(other);
  if (options.equal_nan) close |= isnan() & other.isnan();
  const Tensor reference = is_inexact(dtype()) ? other : other.to(get_default_dtype());
  const Tensor error = (to(reference.dtype()) - reference).abs();
  return close | (error.isfinite() & (error <= options.atol + (options.rtol * reference).abs()));
}

bool Tensor::allclose(const Tensor& other, const CloseOptions& options) const {
  return isclose(other, options).all().item<bool>();
}

bool Tensor::equal(const Tensor& other) const {
  return shape() == other.shape() && eq(other).all().item<bool>();
}

void detail::register_comparison_ops() {
  const OpFamily family("comparison");
  add_pointwise(family, pointwise::Comparison());
  family.add_composites({"isclose", "allclose", "equal"});
}

}  // namespace retape
