#pragma once

#include "retape/core/function_ref.h"

// What core's threads, caches and fork handlers ask of each other.

namespace retape::detail {

/// Calls `work` on this thread, and on each that its last parallel kernel ran on. It must not
/// throw.
void run_on_whole_team(FunctionRef<void()> work);

/// False where a memory checker watches. Each block then comes from malloc, at its exact size.
bool is_caching_blocks();

/// Frees the shared blocks and this thread's. Safe at any point of a kernel.
void free_cached_blocks();

/// Called in a forked child, which has none of its parent's OpenMP threads. It sets the thread
/// count to 1.
void forget_team();

/// Registers the fork handlers of the block caches.
void carry_blocks_across_forks();

}  // namespace retape::detail
