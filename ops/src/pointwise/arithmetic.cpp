#include <complex>

#include "families.h"
#include "pointwise/pointwise.h"

namespace retape {
namespace {

using detail::Apply;
using detail::ApplyInPlace;

bool is_unscaled(const AlphaOptions& options) {
  return options.alpha.dtype() == int64 && options.alpha.equals(1);
}

const Scalar& checked_alpha(const char* op, const Tensor& a, const Tensor& b,
                            const AlphaOptions& options) {
  const DType alpha = options.alpha.dtype();
  const DType dtype = result_type(a, b);
  RETAPE_CHECK(alpha == int64 || (alpha == bool_ ? dtype == bool_ : can_cast(alpha, dtype)),
               DTypeError, "{}: an alpha of {} cannot scale a result of {}", op, options.alpha,
               dtype);
  options.alpha.check_fits(op, is_inexact(dtype) ? detail::widened(dtype) : dtype);
  return options.alpha;
}

Scalar negated(const Scalar& number) {
  if (number.dtype() == float64) return -number.to<double>();
  if (number.dtype() == complex128) return -number.to<std::complex<double>>();
  return static_cast<int64_t>(-static_cast<uint64_t>(number.to<int64_t>()));
}

template <template <class> class Run>
decltype(auto) add_by(const Tensor& a, const Tensor& b, const AlphaOptions& options) {
  if (is_unscaled(options)) return Run<pointwise::Add>()(a, b);
  return Run<pointwise::AddScaled>()(a, b, *Operand(checked_alpha("add", a, b, options)));
}

template <template <class> class Run>
decltype(auto) sub_by(const Tensor& a, const Tensor& b, const AlphaOptions& options) {
  RETAPE_CHECK(a.dtype() != bool_ && b.dtype() != bool_, DTypeError,
               "sub: it is not defined for bool; use logical_xor, or logical_not to invert a mask");
  if (is_unscaled(options)) return Run<pointwise::Sub>()(a, b);
  return Run<pointwise::AddScaled>()(a, b, *Operand(negated(checked_alpha("sub", a, b, options))));
}

template <class F, template <class> class Run>
decltype(auto) add_term_by(const Tensor& a, const Tensor& b, const Tensor& c, const Scalar& value) {
  RETAPE_CHECK(F::domain != pointwise::inexact || is_inexact(b.dtype()) || is_inexact(c.dtype()),
               DTypeError, "{}: it does not divide integers; use div with a rounding mode",
               F::name);
  value.check_fits(F::name, detail::widened(result_type(InputList(a, b, c))));
  return Run<F>()(a, b, c, *Operand(value));
}

template <template <class> class Run>
decltype(auto) lerp_by(const Tensor& start, const Tensor& end, const Tensor& weight) {
  const DType dtype = start.dtype();
  RETAPE_CHECK(end.dtype() == dtype &&
                   (weight.dim() == 0 ? can_cast(weight.dtype(), dtype) : weight.dtype() == dtype),
               DTypeError, "lerp: expected one dtype, got {}, {} and a weight of {}", dtype,
               end.dtype(), weight.dtype());
  return Run<pointwise::Lerp>()(start, end, weight);
}

}  // namespace

RETAPE_BINARY(mul, Mul)
RETAPE_BINARY_WITH_OPTIONS(add, AlphaOptions)
RETAPE_BINARY_WITH_OPTIONS(sub, AlphaOptions)

Tensor Tensor::addcmul(const Tensor& tensor1, const Tensor& tensor2,
                       const ValueOptions& options) const {
  return add_term_by<pointwise::Addcmul, Apply>(*this, tensor1, tensor2, options.value);
}

const Tensor& Tensor::addcmul_(const Tensor& tensor1, const Tensor& tensor2,
                               const ValueOptions& options) const {
  return add_term_by<pointwise::Addcmul, ApplyInPlace>(*this, tensor1, tensor2, options.value);
}

Tensor Tensor::addcdiv(const Tensor& tensor1, const Tensor& tensor2,
                       const ValueOptions& options) const {
  return add_term_by<pointwise::Addcdiv, Apply>(*this, tensor1, tensor2, options.value);
}

const Tensor& Tensor::addcdiv_(const Tensor& tensor1, const Tensor& tensor2,
                               const ValueOptions& options) const {
  return add_term_by<pointwise::Addcdiv, ApplyInPlace>(*this, tensor1, tensor2, options.value);
}

Tensor Tensor::lerp(const Tensor& end, const Operand& weight) const {
  return lerp_by<Apply>(*this, end, *weight);
}

const Tensor& Tensor::lerp_(const Tensor& end, const Operand& weight) const {
  return lerp_by<ApplyInPlace>(*this, end, *weight);
}

void detail::register_arithmetic_ops() {
  add_pointwise(OpFamily("binary"), pointwise::Arithmetic());
}

}  // namespace retape
