#include "passes/passes.h"

namespace retape::compiler {

void interpret_scalars(Program& /*program*/) {}

}  // namespace retape::compiler
