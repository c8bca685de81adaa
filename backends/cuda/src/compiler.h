#pragma once

#include <string>

namespace retape::cuda_backend {

/// Whether the compiler may turn a product and a sum into one fused multiply-add.
enum class Contraction : bool { off, on };

/// Code that CUDA can load for a card of this capability. NVRTC compiles the source, which may
/// include the embedded headers, unless the disk cache has the result.
std::string compile(const std::string& source, int capability, Contraction contraction);

}  // namespace retape::cuda_backend
