#pragma once

#include "retape/core/tensor.h"

// Pointwise ops of one operand.

namespace retape {

inline Tensor neg(const Tensor& x) { return x.neg(); }
inline Tensor sqrt(const Tensor& x) { return x.sqrt(); }
inline Tensor exp(const Tensor& x) { return x.exp(); }
inline Tensor log(const Tensor& x) { return x.log(); }
inline Tensor sin(const Tensor& x) { return x.sin(); }
inline Tensor cos(const Tensor& x) { return x.cos(); }
inline Tensor tanh(const Tensor& x) { return x.tanh(); }
inline Tensor sigmoid(const Tensor& x) { return x.sigmoid(); }
inline Tensor conj(const Tensor& x) { return x.conj(); }

}  // namespace retape
