#pragma once

#include <string>

namespace retape::cuda_backend {

/// Code that CUDA can load for a card of this capability. NVRTC compiles the source, which may
/// include the embedded headers, unless the disk cache has the result.
std::string compile(const std::string& source, int capability);

}  // namespace retape::cuda_backend
