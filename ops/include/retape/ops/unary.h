#pragma once

#include "retape/core/tensor.h"

// Pointwise ops of one operand.

namespace retape {

inline Tensor abs(const Tensor& x) { return x.abs(); }
inline Tensor neg(const Tensor& x) { return x.neg(); }
inline Tensor sign(const Tensor& x) { return x.sign(); }
inline Tensor sgn(const Tensor& x) { return x.sgn(); }
inline Tensor reciprocal(const Tensor& x) { return x.reciprocal(); }
inline Tensor square(const Tensor& x) { return x.square(); }
inline Tensor sqrt(const Tensor& x) { return x.sqrt(); }
inline Tensor rsqrt(const Tensor& x) { return x.rsqrt(); }
inline Tensor exp(const Tensor& x) { return x.exp(); }
inline Tensor exp2(const Tensor& x) { return x.exp2(); }
inline Tensor expm1(const Tensor& x) { return x.expm1(); }
inline Tensor log(const Tensor& x) { return x.log(); }
inline Tensor log2(const Tensor& x) { return x.log2(); }
inline Tensor log10(const Tensor& x) { return x.log10(); }
inline Tensor log1p(const Tensor& x) { return x.log1p(); }
inline Tensor sin(const Tensor& x) { return x.sin(); }
inline Tensor cos(const Tensor& x) { return x.cos(); }
inline Tensor tan(const Tensor& x) { return x.tan(); }
inline Tensor asin(const Tensor& x) { return x.asin(); }
inline Tensor acos(const Tensor& x) { return x.acos(); }
inline Tensor atan(const Tensor& x) { return x.atan(); }
inline Tensor sinh(const Tensor& x) { return x.sinh(); }
inline Tensor cosh(const Tensor& x) { return x.cosh(); }
inline Tensor tanh(const Tensor& x) { return x.tanh(); }
inline Tensor asinh(const Tensor& x) { return x.asinh(); }
inline Tensor acosh(const Tensor& x) { return x.acosh(); }
inline Tensor atanh(const Tensor& x) { return x.atanh(); }
inline Tensor erf(const Tensor& x) { return x.erf(); }
inline Tensor erfc(const Tensor& x) { return x.erfc(); }
inline Tensor erfinv(const Tensor& x) { return x.erfinv(); }
inline Tensor lgamma(const Tensor& x) { return x.lgamma(); }
inline Tensor digamma(const Tensor& x) { return x.digamma(); }
inline Tensor sigmoid(const Tensor& x) { return x.sigmoid(); }
inline Tensor floor(const Tensor& x) { return x.floor(); }
inline Tensor ceil(const Tensor& x) { return x.ceil(); }
inline Tensor trunc(const Tensor& x) { return x.trunc(); }
inline Tensor frac(const Tensor& x) { return x.frac(); }
inline Tensor logical_not(const Tensor& x) { return x.logical_not(); }
inline Tensor bitwise_not(const Tensor& x) { return x.bitwise_not(); }
inline Tensor round(const Tensor& x, const RoundOptions& options = {}) { return x.round(options); }
inline Tensor logit(const Tensor& x, const LogitOptions& options = {}) { return x.logit(options); }
inline Tensor nan_to_num(const Tensor& x, const NanToNumOptions& options = {}) {
  return x.nan_to_num(options);
}
inline Tensor isnan(const Tensor& x) { return x.isnan(); }
inline Tensor isinf(const Tensor& x) { return x.isinf(); }
inline Tensor isfinite(const Tensor& x) { return x.isfinite(); }
inline Tensor angle(const Tensor& x) { return x.angle(); }
inline Tensor conj(const Tensor& x) { return x.conj(); }
inline Tensor real(const Tensor& x) { return x.real(); }
inline Tensor imag(const Tensor& x) { return x.imag(); }
inline Tensor polygamma(int64_t n, const Tensor& x) { return x.polygamma(n); }

/// These call Tensor's methods, which say what they do.
inline Tensor isposinf(const Tensor& x) { return x.isposinf(); }
inline Tensor isneginf(const Tensor& x) { return x.isneginf(); }
inline Tensor signbit(const Tensor& x) { return x.signbit(); }
inline Tensor deg2rad(const Tensor& x) { return x.deg2rad(); }
inline Tensor rad2deg(const Tensor& x) { return x.rad2deg(); }
inline Tensor sinc(const Tensor& x) { return x.sinc(); }
inline Tensor i0(const Tensor& x) { return x.i0(); }
inline Tensor mvlgamma(const Tensor& x, int64_t p) { return x.mvlgamma(p); }

}  // namespace retape
