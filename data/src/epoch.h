#pragma once

#include <span>
#include <vector>

#include "loader_state.h"
#include "prefetcher.h"

namespace retape::detail {

/// The batches of one epoch, each of which follows from the epoch's seed and its own number.
class Epoch {
 public:
  /// Draws the order of the samples. The loader must outlive it.
  Epoch(const LoaderState& loader, const LoaderPosition& start);

  /// Threads may make a dataset's batches at once. A stream's are made in order, from the start on.
  LoadedBatch make(int64_t number);

  /// Extends a digest by what a sampler chose for a batch.
  uint64_t digest_with(uint64_t digest, int64_t number) const;

 private:
  void draw_order();
  std::vector<int64_t> samples_of(int64_t number) const;
  std::vector<data::Sample> read_stream(int64_t number, bool& used_generator);

  const LoaderState& loader_;
  const LoaderPosition start_;
  int64_t size_ = 0;             ///< of the dataset
  Tensor order_;                 ///< undefined if the samples come as they are numbered
  std::vector<Tensor> batches_;  ///< from a batch sampler
  bool sampler_used_generator_ = false;
  Callback<data::Sample()> reader_;  ///< of a stream, once it is open
  bool stream_has_ended_ = false;
};

}  // namespace retape::detail
