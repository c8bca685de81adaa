// Exponential, trigonometric, special and rounding functions.

#include <cmath>

#include "families.h"
#include "pointwise/pointwise.h"

namespace retape {
namespace {

using detail::Apply;
using detail::ApplyInPlace;

template <template <class> class Run>
decltype(auto) logit_by(const Tensor& x, const LogitOptions& options) {
  if (options.eps.value_or(-1) < 0) return Run<pointwise::Logit>()(x);
  return Run<pointwise::ClampedLogit>()(x, *Operand(*options.eps));
}

template <template <class> class Run>
decltype(auto) round_by(const Tensor& x, const RoundOptions& options) {
  if (options.decimals == 0) return Run<pointwise::Round>()(x);
  const auto decimals = static_cast<double>(options.decimals);
  return Run<pointwise::RoundDecimals>()(x, *Operand(std::pow(10, std::fmax(decimals, 0))),
                                         *Operand(std::pow(10, std::fmax(-decimals, 0))));
}

template <template <class> class Run>
decltype(auto) polygamma_by(const Tensor& x, int64_t n) {
  RETAPE_CHECK(n >= 0 && n <= 1000, ValueError, "polygamma: n runs from 0 to 1000, got {}", n);
  return n == 0 ? Run<pointwise::Digamma>()(x) : Run<pointwise::Polygamma>()(x, *Operand(n));
}

}  // namespace

RETAPE_UNARY(exp, Exp)
RETAPE_UNARY(exp2, Exp2)
RETAPE_UNARY(expm1, Expm1)
RETAPE_UNARY(log, Log)
RETAPE_UNARY(log2, Log2)
RETAPE_UNARY(log10, Log10)
RETAPE_UNARY(log1p, Log1p)
RETAPE_UNARY(sigmoid, Sigmoid)
RETAPE_UNARY(sin, Sin)
RETAPE_UNARY(cos, Cos)
RETAPE_UNARY(tan, Tan)
RETAPE_UNARY(asin, Asin)
RETAPE_UNARY(acos, Acos)
RETAPE_UNARY(atan, Atan)
RETAPE_UNARY(sinh, Sinh)
RETAPE_UNARY(cosh, Cosh)
RETAPE_UNARY(tanh, Tanh)
RETAPE_UNARY(asinh, Asinh)
RETAPE_UNARY(acosh, Acosh)
RETAPE_UNARY(atanh, Atanh)
RETAPE_UNARY(erf, Erf)
RETAPE_UNARY(erfc, Erfc)
RETAPE_UNARY(erfinv, Erfinv)
RETAPE_UNARY(lgamma, Lgamma)
RETAPE_UNARY(digamma, Digamma)
RETAPE_UNARY(floor, Floor)
RETAPE_UNARY(ceil, Ceil)
RETAPE_UNARY(trunc, Trunc)
RETAPE_UNARY(frac, Frac)

Tensor Tensor::logit(const LogitOptions& options) const { return logit_by<Apply>(*this, options); }

const Tensor& Tensor::logit_(const LogitOptions& options) const {
  return logit_by<ApplyInPlace>(*this, options);
}

Tensor Tensor::round(const RoundOptions& options) const { return round_by<Apply>(*this, options); }

const Tensor& Tensor::round_(const RoundOptions& options) const {
  return round_by<ApplyInPlace>(*this, options);
}

Tensor Tensor::polygamma(int64_t n) const { return polygamma_by<Apply>(*this, n); }

const Tensor& Tensor::polygamma_(int64_t n) const { return polygamma_by<ApplyInPlace>(*this, n); }

void detail::register_elementary_ops() {
  add_pointwise(OpFamily("unary"), pointwise::Exponential() + pointwise::Trigonometric() +
                                       pointwise::Special() + pointwise::Rounding());
}

}  // namespace retape
