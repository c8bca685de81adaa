#pragma once

#include "retape/core/api.h"

namespace retape::detail {

/// Whether this thread is running a checkpointed function for the second time. The first run has
/// counted the batch in the running statistics already.
RETAPE_API bool is_recomputing();

}  // namespace retape::detail
