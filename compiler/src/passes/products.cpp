#include "passes/passes.h"

namespace retape::compiler {

void fuse_products(Program& /*program*/) {}

}  // namespace retape::compiler
