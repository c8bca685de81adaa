#include "families.h"
#include "pointwise/pointwise.h"

namespace retape {

RETAPE_BINARY(eq, Eq)
RETAPE_BINARY(ne, Ne)
RETAPE_BINARY(lt, Lt)
RETAPE_BINARY(le, Le)
RETAPE_BINARY(gt, Gt)
RETAPE_BINARY(ge, Ge)

Tensor where(const Tensor& condition, const Operand& a, const Operand& b) {
  RETAPE_CHECK(condition.dtype() == bool_, DTypeError,
               "where: the condition must be bool, got {}; compare it with something first",
               condition.dtype());
  return detail::apply<pointwise::Where>(*a, *b, condition);
}

void detail::register_comparison_ops() {
  add_pointwise(OpFamily("comparison"), pointwise::Comparison());
}

}  // namespace retape
