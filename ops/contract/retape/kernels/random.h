#pragma once

#include <cstdint>

#include "retape/core/generator.h"
#include "retape/core/kernel_table.h"

// Each kernel fills a contiguous tensor from consecutive Philox blocks. A 4-byte element takes one
// word and an 8-byte element two, the low half first. Every backend must use them the same way.

namespace retape::kernels {

/// How many blocks a kernel reserves from its generator. It does that itself, so that a backend
/// which replays the kernel can reserve again.
inline int64_t philox_blocks(const Tensor& result) {
  return (result.numel() * result.element_size() + 15) / 16;
}

/// float32 or float64 in [0, 1): an element's top 24 or 53 bits as a fraction.
RETAPE_KERNEL(uniform, void(Out<> result, Generator& generator));

/// float32 or float64, by Box and Muller: from neighbouring uniforms u and v come
/// sqrt(-2 log(1 - u)) times the cosine, then the sine, of 2 pi v.
RETAPE_KERNEL(normal, void(Out<> result, Generator& generator));

/// int64: low + the top 64 bits of an element's bits times `range`.
RETAPE_KERNEL(random_integers,
              void(Out<> result, Generator& generator, int64_t low, uint64_t range));

/// Replaces each float32 probability by 1 or 0, as `is_success` in retape/core/philox.h decides.
RETAPE_KERNEL(bernoulli, void(InOut<> values, Generator& generator));

/// These replace each float64 parameter by a sample, as retape/sampling/rejection.h draws it. An
/// element takes one block. The gamma distribution has the rate 1.
RETAPE_KERNEL(poisson, void(InOut<> rates, Generator& generator));
RETAPE_KERNEL(standard_gamma, void(InOut<> concentrations, Generator& generator));

/// A uniform of 24 bits is 0 once in 17 million draws, which is too often for a probability below
/// this. Such a probability counts as 0.
inline constexpr double least_probability = 0x1p-25;

/// uint8: 1 where the float32 that `uniform` would draw is below `probability`, and otherwise 0.
/// An element takes one word.
RETAPE_KERNEL(random_mask, void(Out<> result, Generator& generator, double probability));

inline int64_t mask_blocks(const Tensor& result) { return (result.numel() + 3) / 4; }

/// An element is 1 if the top 24 bits of its word are below this.
inline uint32_t mask_threshold(double probability) {
  if (probability < least_probability) return 0;
  return static_cast<uint32_t>(__builtin_ceil(probability * 0x1p24));
}

}  // namespace retape::kernels
