#pragma once

#include "retape/core/api.h"
#include "retape/core/tensor.h"

namespace retape::detail {

/// Whether this thread is running a checkpointed function for the second time. The first run has
/// counted the batch in the running statistics already.
RETAPE_API bool is_recomputing();

/// The value itself, except in a checkpointed function's second run, which gets the one that the
/// first run passed here. It is for a copy of state that may have moved on in between.
Tensor as_in_first_run(Tensor value);

}  // namespace retape::detail
