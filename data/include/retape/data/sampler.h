#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "retape/core/api.h"
#include "retape/core/callback.h"
#include "retape/core/tensor.h"

// The order in which a loader takes samples. The built-in samplers draw from the default
// generator, which a loader seeds for each epoch, so their order can be resumed.

namespace retape::data {

/// Chooses the samples of each epoch.
///
///     rt::data::Sampler backwards{n, [n] { return rt::arange(n).flip(0); }};
struct Sampler {
  int64_t size = 0;              ///< how many samples an epoch has
  Callback<Tensor()> draw = {};  ///< their numbers, as a vector of integers
};

/// Chooses the batches of each epoch, which may differ in size.
struct BatchSampler {
  int64_t size = 0;                           ///< how many batches an epoch has
  Callback<std::vector<Tensor>()> draw = {};  ///< for each, the numbers of its samples
};

/// The options of the random samplers.
struct SamplerOptions {
  std::optional<bool> replacement = {};     ///< whether a sample may come again at any time
  std::optional<int64_t> num_samples = {};  ///< of an epoch; as many as there are if not given
};

/// The numbers below `count` in random order, by default without replacement. Without it, an epoch
/// of more than `count` samples is several such orders.
RETAPE_API Sampler random_sampler(int64_t count, const SamplerOptions& options = {});

/// Takes sample i with a probability in proportion to `weights[i]`, by default with replacement.
RETAPE_API Sampler weighted_random_sampler(const Tensor& weights,
                                           const SamplerOptions& options = {});

/// The given numbers in random order.
RETAPE_API Sampler subset_random_sampler(const Tensor& indices);

/// Cuts what a sampler draws into batches. `drop_last` leaves out a short last one.
RETAPE_API BatchSampler batch_sampler(const Sampler& sampler, int64_t batch_size,
                                      bool drop_last = false);

}  // namespace retape::data
