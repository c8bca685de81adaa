#include "passes/passes.h"

namespace retape::compiler {

void fuse_chains(Program& /*program*/) {}

}  // namespace retape::compiler
