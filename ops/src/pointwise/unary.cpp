#include "families.h"
#include "pointwise/pointwise.h"

namespace retape {

RETAPE_UNARY(neg, Neg)
RETAPE_UNARY(sqrt, Sqrt)
RETAPE_UNARY(exp, Exp)
RETAPE_UNARY(log, Log)
RETAPE_UNARY(sin, Sin)
RETAPE_UNARY(cos, Cos)
RETAPE_UNARY(tanh, Tanh)
RETAPE_UNARY(sigmoid, Sigmoid)

Tensor Tensor::conj() const { return is_complex() ? detail::apply<pointwise::Conj>(*this) : *this; }

void detail::register_unary_ops() { add_pointwise(OpFamily("unary"), pointwise::Unary()); }

}  // namespace retape
