#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "convolution.h"
#include "onednn.h"

namespace retape::cpu_backend::onednn {

/// The way between a tensor's layout and the one that a primitive wants.
struct Staging {
  std::optional<Primitive> reorder;  ///< absent if the two are the same
  size_t bytes = 0;                  ///< of the tensor in the primitive's layout

  size_t buffer_bytes() const { return reorder ? bytes : 0; }

  /// Where the primitive finds a tensor that it reads.
  const void* read(const void* tensor, void* buffer) {
    if (!reorder) return tensor;
    reorder->run({tensor, buffer});
    return buffer;
  }
};

/// A pass over some images at a time. Its primitive takes input, weight, bias and output.
struct ConvolutionPrimitives {
  Primitive convolution;
  Staging input;
  Staging weight;
  Staging output;
};

/// The calling thread's primitives, or null if oneDNN declines. Call it under TeamSize(threads).
ConvolutionPrimitives* find_convolution(const ConvolutionPass& pass, int64_t images, int threads);

}  // namespace retape::cpu_backend::onednn
