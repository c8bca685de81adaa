#pragma once

#include <span>

#include "recording/trace.h"
#include "recording/tracer.h"

namespace retape::compiler {

/// Finds the older tensors that `results` were computed from, and the results that feed others.
/// Returns false if something other than the results, or the tensors that they view, holds a part
/// of the tape in between.
bool find_inputs(std::span<const Tensor> results, const Reached& reached, Derivative& derivative);

/// Records the backward of `results`, which changes nothing but the tracer. With
/// `has_run_backward`, the function may have freed their tape.
void record_sweeps(std::span<const Tensor> results, const Reached& reached, Tracer& tracer,
                   bool has_run_backward, Derivative& derivative);

}  // namespace retape::compiler
