#pragma once

#include <cstdint>
#include <span>

#include "retape/core/api.h"
#include "retape/core/generator.h"
#include "retape/data/sampler.h"

// Lists of sample numbers, for the loaders and subsets of both C++ and Python.

namespace retape::detail {

/// Fills `order` with what randperm would give, using almost no other memory.
RETAPE_API void fill_random_order(std::span<int64_t> order, Generator& generator);

/// The order in which random_split assigns the samples to its parts. `generator` may be null.
RETAPE_API void fill_split_order(std::span<int64_t> order, Generator* generator);

/// Extends a digest, which starts as 0, by more indices. Checkpoints hold it, so it cannot change.
RETAPE_API uint64_t digest_indices(uint64_t digest, std::span<const int64_t> indices);

/// A vector of integers as a dense int64 one on the host. Anything else throws.
Tensor sample_numbers(const char* caller, const Tensor& numbers);

/// A sampler's next epoch in that form, checked against its size.
Tensor drawn_by(const data::Sampler& sampler);

}  // namespace retape::detail
