#pragma once

#include <cuda_runtime_api.h>

#include "retape/core/tensor.h"

// cuFFT takes hundreds of megabytes, so it is linked to a module of its own. This is all that the
// plugin sees of it.

/// The module's one exported function. It queues the unscaled transforms of the rows of `input`, on
/// a stream of the current card. Both tensors are contiguous, and start at a multiple of a complex
/// number's size. On the way to real numbers it overwrites `input`, which must be exactly
/// Hermitian.
extern "C" RETAPE_API void retape_backend_fft(const retape::Tensor& result,
                                              const retape::Tensor& input, bool inverse,
                                              cudaStream_t stream);
