#pragma once

#include "vmap/vmap_level.h"

// A program's own op may work on raw memory, forward and backward. So it never gets a batched
// tensor that it has not been seen to cope with: the samples leave the vmap, and the results enter.

namespace retape::transforms {

/// The innermost vmap, from `first` outwards, that batches one of the tensors. Or null.
VmapLevel* innermost_batching(Level& first, Inputs tensors);

TensorList run_custom_op(VmapLevel& level, const OpCall& call);

/// Tries `run`, and runs the backward for each sample if it asks for a batched gradient's elements.
TensorList run_custom_backward(Level& first, const OpInfo& op, const Context& context,
                               FunctionRef<TensorList()> run);

}  // namespace retape::transforms
