#pragma once

#include <cstddef>

#include "retape/core/cuda.h"

namespace retape::cuda_backend {

/// Waits for a stream, then throws for a bad index that a kernel on its card has met.
void wait_for(const cuda::Stream& stream);

/// Copies between two cards, or a card and the host. Unless it `blocks`, pinned host memory may
/// still be in use when it returns.
void transfer(void* to, Device to_device, const void* from, Device from_device, size_t bytes,
              bool blocks);

}  // namespace retape::cuda_backend
