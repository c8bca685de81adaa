#include "passes/passes.h"

#include "retape/core/backend.h"

namespace retape::compiler {

kernels::Fuser* fuser_of(Device device) { return kernels::backend(device.type()).fuser(); }

void improve(Program& program) {
  drop_dead_work(program);
  fold_constants(program);
  drop_repeats(program);
  interpret_scalars(program);
  mask_pooled_gradients(program);
  fuse_pooled_convolutions(program);
  fuse_products(program);
  fuse_chains(program);
  program.steps.shrink_to_fit();
}

}  // namespace retape::compiler
