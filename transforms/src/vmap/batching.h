#pragma once

#include "retape/core/generator.h"
#include "retape/ops/interceptor.h"
#include "vmap/vmap_level.h"

namespace retape::transforms {

/// Runs a call on all samples, by the op's rule or else in a loop. Results have them along dim 0.
TensorList run_batched(const VmapLevel& level, const OpCall& call, const BatchContext& batch);

/// Runs `work(sample)` for each sample, and stacks the results, of which any may be undefined. If
/// `work` draws random numbers, they follow the level's randomness.
TensorList stack_over_samples(const VmapLevel& level, const OpInfo& op,
                              FunctionRef<TensorList(int64_t)> work);

/// The state of the default generator. Reading it does not keep a compiled function from replaying.
GeneratorState generator_state();

}  // namespace retape::transforms
