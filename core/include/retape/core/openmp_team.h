#pragma once

#include "retape/core/api.h"
#include "retape/core/function_ref.h"

namespace retape::detail {

/// Calls `work` on this thread in such a way that it can lower OpenMP's thread count without OpenMP
/// freeing the thread's team. `work` must not throw.
RETAPE_API void run_preserving_team(FunctionRef<void()> work);

}  // namespace retape::detail
