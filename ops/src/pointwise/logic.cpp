#include "families.h"
#include "pointwise/pointwise.h"

namespace retape {

RETAPE_UNARY(logical_not, LogicalNot)
RETAPE_BINARY(logical_and, LogicalAnd)
RETAPE_BINARY(logical_or, LogicalOr)
RETAPE_BINARY(logical_xor, LogicalXor)
RETAPE_BINARY(bitwise_and, BitwiseAnd)
RETAPE_BINARY(bitwise_or, BitwiseOr)
RETAPE_BINARY(bitwise_xor, BitwiseXor)

Tensor Tensor::bitwise_not() const {
  return dtype() == bool_ ? logical_not() : detail::apply<pointwise::BitwiseNot>(*this);
}

const Tensor& Tensor::bitwise_not_() const {
  return dtype() == bool_ ? logical_not_() : detail::apply_in_place<pointwise::BitwiseNot>(*this);
}

void detail::register_logic_ops() { add_pointwise(OpFamily("logic"), pointwise::Logic()); }

}  // namespace retape
