#include "families.h"
#include "pointwise/pointwise.h"

namespace retape {

RETAPE_UNARY(relu, Relu)

void detail::register_activation_ops() {
  add_pointwise(OpFamily("activation"), pointwise::Activation());
}

}  // namespace retape
