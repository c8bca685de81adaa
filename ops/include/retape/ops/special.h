#pragma once

#include "retape/core/api.h"
#include "retape/core/tensor.h"
#include "retape/ops/binary.h"
#include "retape/ops/reduction.h"
#include "retape/ops/unary.h"

// Special functions, under the names of torch.special. Integers give the default dtype.

namespace retape::special {

/// The distribution function of the standard normal distribution.
RETAPE_API Tensor ndtr(const Tensor& x);
/// The inverse of ndtr. Like the next two, it refuses 16-bit floats.
RETAPE_API Tensor ndtri(const Tensor& x);
/// The logarithm of ndtr, which stays finite far below zero.
RETAPE_API Tensor log_ndtr(const Tensor& x);
/// exp(x^2) erfc(x), which does not underflow far above zero.
RETAPE_API Tensor erfcx(const Tensor& x);

/// -x log(x), which is 0 at zero and -inf below it.
RETAPE_API Tensor entr(const Tensor& x);
/// a log(1 + b), which is 0 where `a` is, unless `b` is NaN.
RETAPE_API Tensor xlog1py(const Operand& a, const Operand& b);

/// The modified Bessel function of the first kind and order 1.
RETAPE_API Tensor i1(const Tensor& x);
/// i0 and i1 times exp(-|x|), which do not overflow.
RETAPE_API Tensor i0e(const Tensor& x);
RETAPE_API Tensor i1e(const Tensor& x);

/// Other names for sigmoid, lgamma, mvlgamma and digamma.
inline Tensor expit(const Tensor& x) { return x.sigmoid(); }
inline Tensor gammaln(const Tensor& x) { return x.lgamma(); }
inline Tensor multigammaln(const Tensor& x, int64_t p) { return x.mvlgamma(p); }
inline Tensor psi(const Tensor& x) { return x.digamma(); }

using retape::digamma;
using retape::erf;
using retape::erfc;
using retape::erfinv;
using retape::exp2;
using retape::expm1;
using retape::i0;
using retape::log1p;
using retape::log_softmax;
using retape::logit;
using retape::logsumexp;
using retape::polygamma;
using retape::round;
using retape::sinc;
using retape::softmax;
using retape::xlogy;

}  // namespace retape::special
