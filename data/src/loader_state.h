#pragma once

#include <optional>

#include "retape/data/batch_plan.h"
#include "retape/data/data_loader.h"

namespace retape::detail {

/// A loader's samples, options and position. Its loops share them, and so may outlive it.
struct LoaderState final : Shared {
  explicit LoaderState(const data::DataLoaderOptions& given) : options(given) {}

  bool has_sampler() const { return options.sampler.draw || options.batch_sampler.draw; }

  /// The batches in an epoch. A stream's are not known, so it counts as endless.
  int64_t batches() const {
    if (stream) return INT64_MAX;
    if (options.batch_sampler.draw) return options.batch_sampler.size;
    return batch_count(options.sampler.draw ? options.sampler.size : (*dataset)->size(),
                       options.batch_size, options.drop_last);
  }

  // It has one of these two.
  std::optional<data::SharedDataset> dataset;
  std::optional<Held<data::IterableDataset>> stream;

  const data::DataLoaderOptions options;
  LoaderPosition position;
  uint64_t sampled = 0;  ///< the digest of what a sampler chose for the batches before the position
  int64_t shard = 0;
  int64_t shards = 1;
};

}  // namespace retape::detail
