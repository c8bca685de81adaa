#pragma once

#include "retape/core/api.h"
#include "retape/core/dtype.h"
#include "retape/core/tensor_list.h"

namespace retape {

/// The dtype that operands promote to. Within a category, tensors with dims outrank 0-d tensors,
/// and those outrank plain numbers.
RETAPE_API DType result_type(Inputs operands);

inline DType result_type(const Operand& a, const Operand& b) {
  return result_type(InputList(*a, *b));
}

}  // namespace retape
