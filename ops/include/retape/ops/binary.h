#pragma once

#include "retape/core/api.h"
#include "retape/core/tensor.h"

// Pointwise ops of several operands, which broadcast and promote.

namespace retape {

RETAPE_API Tensor add(const Operand& a, const Operand& b, const AlphaOptions& options = {});
RETAPE_API Tensor sub(const Operand& a, const Operand& b, const AlphaOptions& options = {});
RETAPE_API Tensor mul(const Operand& a, const Operand& b);
RETAPE_API Tensor div(const Operand& a, const Operand& b);
RETAPE_API Tensor eq(const Operand& a, const Operand& b);
RETAPE_API Tensor ne(const Operand& a, const Operand& b);
RETAPE_API Tensor lt(const Operand& a, const Operand& b);
RETAPE_API Tensor le(const Operand& a, const Operand& b);
RETAPE_API Tensor gt(const Operand& a, const Operand& b);
RETAPE_API Tensor ge(const Operand& a, const Operand& b);

/// `a` where the bool `condition` holds, and `b` elsewhere.
RETAPE_API Tensor where(const Tensor& condition, const Operand& a, const Operand& b);

}  // namespace retape
