#pragma once

#include <cstdint>
#include <vector>

#include "retape/core/api.h"
#include "retape/core/function_ref.h"
#include "retape/core/generator.h"

// A loader's randomness, which Python's shares. It is a function of seed, epoch and batch alone, so
// a position is all that a checkpoint needs, and processes with one seed agree on the order.

namespace retape::detail {

/// A seed for a new loader, which moves the generator on.
RETAPE_API uint64_t draw_loader_seed(Generator& generator);

RETAPE_API std::vector<int64_t> shuffled_order(int64_t size, uint64_t seed, int64_t epoch);

/// Runs `work` alike on every thread: with the batch's own default generator, with kernels that
/// start no threads, and clear of the caller's grad mode and interceptors. Batch -1 stands for the
/// epoch's order.
RETAPE_API void work_on_batch(uint64_t seed, int64_t epoch, int64_t batch,
                              FunctionRef<void()> work);

}  // namespace retape::detail
