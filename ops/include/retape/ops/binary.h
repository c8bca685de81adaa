#pragma once

#include <vector>

#include "retape/core/api.h"
#include "retape/core/tensor.h"

// Pointwise ops of several operands, which broadcast and promote.

namespace retape {

RETAPE_API Tensor add(const Operand& a, const Operand& b, const AlphaOptions& options = {});
RETAPE_API Tensor sub(const Operand& a, const Operand& b, const AlphaOptions& options = {});
RETAPE_API Tensor div(const Operand& a, const Operand& b, const DivOptions& options = {});
RETAPE_API Tensor mul(const Operand& a, const Operand& b);
RETAPE_API Tensor floor_divide(const Operand& a, const Operand& b);
RETAPE_API Tensor remainder(const Operand& a, const Operand& b);
RETAPE_API Tensor fmod(const Operand& a, const Operand& b);
RETAPE_API Tensor pow(const Operand& a, const Operand& b);
RETAPE_API Tensor atan2(const Operand& a, const Operand& b);
RETAPE_API Tensor hypot(const Operand& a, const Operand& b);
RETAPE_API Tensor xlogy(const Operand& a, const Operand& b);
RETAPE_API Tensor eq(const Operand& a, const Operand& b);
RETAPE_API Tensor ne(const Operand& a, const Operand& b);
RETAPE_API Tensor lt(const Operand& a, const Operand& b);
RETAPE_API Tensor le(const Operand& a, const Operand& b);
RETAPE_API Tensor gt(const Operand& a, const Operand& b);
RETAPE_API Tensor ge(const Operand& a, const Operand& b);
RETAPE_API Tensor logical_and(const Operand& a, const Operand& b);
RETAPE_API Tensor logical_or(const Operand& a, const Operand& b);
RETAPE_API Tensor logical_xor(const Operand& a, const Operand& b);
RETAPE_API Tensor bitwise_and(const Operand& a, const Operand& b);
RETAPE_API Tensor bitwise_or(const Operand& a, const Operand& b);
RETAPE_API Tensor bitwise_xor(const Operand& a, const Operand& b);
RETAPE_API Tensor clamp_min(const Operand& a, const Operand& b);
RETAPE_API Tensor clamp_max(const Operand& a, const Operand& b);
RETAPE_API Tensor maximum(const Operand& a, const Operand& b);
RETAPE_API Tensor minimum(const Operand& a, const Operand& b);
RETAPE_API Tensor logaddexp(const Operand& a, const Operand& b);

/// Like maximum and minimum, but a NaN loses to a number.
RETAPE_API Tensor fmax(const Operand& a, const Operand& b);
RETAPE_API Tensor fmin(const Operand& a, const Operand& b);

/// The magnitudes of `a` with the signs of `b`.
RETAPE_API Tensor copysign(const Operand& a, const Operand& b);

/// Shifts integers by `b` bits. A count that is negative or too large shifts every bit out.
RETAPE_API Tensor bitwise_left_shift(const Operand& a, const Operand& b);
RETAPE_API Tensor bitwise_right_shift(const Operand& a, const Operand& b);

/// 0 below zero, 1 above it, and `values` at it.
inline Tensor heaviside(const Tensor& x, const Tensor& values) { return x.heaviside(values); }

/// The next number of the dtype in the direction of `other`.
inline Tensor nextafter(const Tensor& x, const Tensor& other) { return x.nextafter(other); }

inline Tensor clamp(const Tensor& x, const Bound& min, const Bound& max) {
  return x.clamp(min, max);
}
inline Tensor clamp(const Tensor& x, const ClampOptions& options) { return x.clamp(options); }
inline Tensor lerp(const Tensor& x, const Tensor& end, const Operand& weight) {
  return x.lerp(end, weight);
}
inline Tensor addcmul(const Tensor& x, const Tensor& tensor1, const Tensor& tensor2,
                      const ValueOptions& options = {}) {
  return x.addcmul(tensor1, tensor2, options);
}
inline Tensor addcdiv(const Tensor& x, const Tensor& tensor1, const Tensor& tensor2,
                      const ValueOptions& options = {}) {
  return x.addcdiv(tensor1, tensor2, options);
}
inline Tensor isclose(const Tensor& x, const Tensor& other, const CloseOptions& options = {}) {
  return x.isclose(other, options);
}
inline bool allclose(const Tensor& x, const Tensor& other, const CloseOptions& options = {}) {
  return x.allclose(other, options);
}
inline bool equal(const Tensor& x, const Tensor& other) { return x.equal(other); }

/// `a` where the bool `condition` holds, and `b` elsewhere.
RETAPE_API Tensor where(const Tensor& condition, const Operand& a, const Operand& b);

/// The positions where `condition` holds, as one index for each dim.
RETAPE_API std::vector<Tensor> where(const Tensor& condition);

/// Joins two float32 or two float64 tensors.
RETAPE_API Tensor complex(const Tensor& real, const Tensor& imag);

}  // namespace retape
