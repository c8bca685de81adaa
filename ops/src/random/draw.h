#pragma once

#include "retape/core/tensor.h"

// New tensors of random numbers, for use inside an op's forward. `op` opens error messages.

namespace retape::detail {

Tensor draw_uniform(const char* op, const Shape& shape, double from, double to,
                    const RandomOptions& options);

Tensor draw_normal(const char* op, const Shape& shape, double mean, double std,
                   const RandomOptions& options);

/// From `low` up to but not including `high`, or without that to the largest integer that the
/// dtype counts to exactly.
Tensor draw_integers(const char* op, const Shape& shape, int64_t low, std::optional<int64_t> high,
                     const RandomOptions& options);

}  // namespace retape::detail
