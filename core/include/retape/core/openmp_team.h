#pragma once

#include "retape/core/api.h"
#include "retape/core/function_ref.h"

namespace retape::detail {

/// Calls `work` on this thread, which may lower OpenMP's thread count there without losing its
/// team. It must not throw.
RETAPE_API void run_preserving_team(FunctionRef<void()> work);

}  // namespace retape::detail
