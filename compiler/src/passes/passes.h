#pragma once

#include "program/program.h"

// Each pass keeps every bit of a program's results, and takes time in proportion to its length.

namespace retape::compiler {

/// Runs all the passes below.
void improve(Program& program);

/// Removes the steps whose results nothing reads.
void drop_dead_work(Program& program);

/// Computes small values that depend on constants alone.
void fold_constants(Program& program);

/// Reuses the result of an earlier step that does the same work.
void drop_repeats(Program& program);

/// Joins steps on tiny tensors into runs of a register interpreter.
void interpret_scalars(Program& program);

/// Applies relu's derivative to the gradient of a max pooling's result, instead of its input's.
void mask_pooled_gradients(Program& program);

/// Joins a convolution to the max pooling after it, and likewise their backwards.
void fuse_pooled_convolutions(Program& program);

/// Prepares matrix products, with the pointwise steps that follow them as epilogues.
void fuse_products(Program& program);

/// Joins pointwise steps into chains that pass over memory once.
void fuse_chains(Program& program);

/// What a device's backend can fuse, or null.
kernels::Fuser* fuser_of(Device device);

}  // namespace retape::compiler
