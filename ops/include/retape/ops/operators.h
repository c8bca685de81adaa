#pragma once

#include "retape/core/index.h"
#include "retape/core/tensor.h"
#include "retape/ops/binary.h"

namespace retape {

// One side must be a tensor, so that these never compete with arithmetic on plain numbers.
#define RETAPE_OPERATOR(symbol, op)                                                     \
  inline Tensor operator symbol(const Tensor& a, const Operand& b) { return op(a, b); } \
  inline Tensor operator symbol(const Scalar& a, const Tensor& b) { return op(a, b); }

// A temporary may be a copy, as in `t[mask] += 1`, which then goes back to where it came from.
#define RETAPE_ASSIGNING_OPERATOR(symbol, method)                             \
  inline const Tensor& operator symbol(const Tensor & a, const Operand & b) { \
    return a.method(b);                                                       \
  }                                                                           \
  inline const Tensor& operator symbol(Tensor && a, const Operand & b) {      \
    return detail::IndexList::write_back(a.method(b));                        \
  }

inline Tensor operator-(const Tensor& x) { return x.neg(); }
inline Tensor operator~(const Tensor& x) { return x.bitwise_not(); }

RETAPE_OPERATOR(+, add)
RETAPE_OPERATOR(-, sub)
RETAPE_OPERATOR(*, mul)
RETAPE_OPERATOR(/, div)
RETAPE_OPERATOR(%, remainder)
RETAPE_OPERATOR(&, bitwise_and)
RETAPE_OPERATOR(|, bitwise_or)
RETAPE_OPERATOR(^, bitwise_xor)
RETAPE_OPERATOR(==, eq)
RETAPE_OPERATOR(!=, ne)
RETAPE_OPERATOR(<, lt)
RETAPE_OPERATOR(<=, le)
RETAPE_OPERATOR(>, gt)
RETAPE_OPERATOR(>=, ge)

RETAPE_ASSIGNING_OPERATOR(+=, add_)
RETAPE_ASSIGNING_OPERATOR(-=, sub_)
RETAPE_ASSIGNING_OPERATOR(*=, mul_)
RETAPE_ASSIGNING_OPERATOR(/=, div_)
RETAPE_ASSIGNING_OPERATOR(%=, remainder_)
RETAPE_ASSIGNING_OPERATOR(&=, bitwise_and_)
RETAPE_ASSIGNING_OPERATOR(|=, bitwise_or_)
RETAPE_ASSIGNING_OPERATOR(^=, bitwise_xor_)

#undef RETAPE_OPERATOR
#undef RETAPE_ASSIGNING_OPERATOR

}  // namespace retape
