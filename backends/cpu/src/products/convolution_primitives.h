#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "convolution.h"
#include "onednn.h"

namespace retape::cpu_backend::onednn {

/// Gapless float32 matrices, one after another, each of which is transposed.
struct Transposition {
  int64_t count;
  int64_t rows;
  int64_t columns;

  void run(const float* from, float* to) const;
};

/// Converts a tensor between its own layout and the one that a primitive wants.
struct Staging {
  /// One of these converts, unless the two layouts are the same.
  std::optional<Transposition> transposition = {};
  std::optional<Primitive> reorder = {};
  size_t bytes = 0;  ///< of the tensor in the primitive's layout

  bool converts() const { return transposition || reorder; }
  size_t buffer_bytes() const { return converts() ? bytes : 0; }
  void convert(const void* from, void* to);

  /// Where the primitive finds a tensor that it reads.
  const void* read(const void* tensor, void* buffer) {
    if (!converts()) return tensor;
    convert(tensor, buffer);
    return buffer;
  }
};

/// A convolution of a fixed number of images. Its primitive takes input, weight, bias and output.
struct ConvolutionPrimitives {
  Primitive convolution;
  Staging input;
  Staging weight;
  Staging output;
  Layout output_layout;  ///< kept, since asking oneDNN 3 for it allocates
};

/// The calling thread's primitives, or null if oneDNN declines the problem or is not trusted with
/// it. Call it under TeamSize(threads).
ConvolutionPrimitives* find_convolution(const ConvolutionProblem& problem, int64_t images,
                                        int threads);

}  // namespace retape::cpu_backend::onednn
