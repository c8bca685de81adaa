#pragma once

#include <cstdint>
#include <optional>

#include "retape/core/api.h"
#include "retape/core/callback.h"
#include "retape/data/dataset.h"
#include "retape/data/sampler.h"
#include "retape/io/state_dict.h"

namespace retape::data {

struct DataLoaderOptions {
  int64_t batch_size = 1;
  bool shuffle = false;
  bool drop_last = false;
  /// Decides all epochs. Without it, each takes a seed from the default generator as it starts.
  std::optional<uint64_t> seed = {};
  int64_t prefetch = 0;  ///< how many batches another thread keeps ready
  /// Gets each batch. What it and the dataset draw from the default generator depends only on the
  /// epoch's seed and the batch's number.
  Callback<Batch(Batch)> transform = {};
  /// Gives this rank only its part of each batch, which is empty if there are more ranks than
  /// samples. All ranks make such a loader and begin its loops together, with rank 0's seed.
  bool shard = false;
  Sampler sampler = {};             ///< chooses the samples, in place of `shuffle`
  BatchSampler batch_sampler = {};  ///< chooses whole batches, in place of their size too
  /// How many threads make batches at once, each at least one ahead. The batches are the same for
  /// any number, but the dataset and the transform must bear being called from all.
  int64_t prefetch_threads = 1;
  /// Runs on each prefetching thread as a loop starts it, and gets the thread's number.
  Callback<void(int64_t)> worker_init_fn = {};
};

/// One of a loader's prefetching threads.
struct WorkerInfo {
  int64_t id;  ///< from 0
  int64_t num_workers;
  uint64_t seed;  ///< differs between threads and between epochs
};

/// The prefetching thread that calls it, or nothing on any other thread.
RETAPE_API std::optional<WorkerInfo> get_worker_info();

/// The batches of a dataset. Each loop over it is the next epoch, unless a position has just been
/// loaded, which the loop then goes on from.
///
///     rt::data::DataLoader loader(rt::data::TensorDataset({x, y}), {.batch_size = 64});
///     for (const rt::data::Batch& batch : loader) train(batch[0], batch[1]);
///
/// An exception from the dataset or the transform is thrown from the loop, at its batch.
class RETAPE_API DataLoader {
 public:
  struct End {};

  /// Dropping it, as leaving a loop does, waits for the batches in work and ends the threads.
  class RETAPE_API Iterator {
   public:
    /// Throws IndexError at the end.
    const Batch& operator*() const;
    Iterator& operator++();
    bool operator==(End) const { return !loop_; }

   private:
    friend class DataLoader;

    detail::Ref<detail::Shared> loop_;
    Batch batch_;
  };

  explicit DataLoader(SharedDataset dataset, const DataLoaderOptions& options = {});
  /// For a stream, which one thread reads in its own order. A loaded position is reached by
  /// reading.
  explicit DataLoader(detail::Held<IterableDataset> stream, const DataLoaderOptions& options = {});
  DataLoader(const DataLoader&) = delete;
  DataLoader(DataLoader&&) = default;
  DataLoader& operator=(const DataLoader&) = delete;
  DataLoader& operator=(DataLoader&&) = default;
  ~DataLoader() = default;

  Iterator begin();
  static End end() { return {}; }

  /// The batches in an epoch. For a stream, this and `dataset` throw ValueError.
  int64_t size() const;
  const Dataset& dataset() const;

  /// From 0. It moves on when a loop that took every batch ends, or else when the next begins. A
  /// loop that is left after its first batch does not count.
  int64_t epoch() const;
  /// How many of this epoch's batches have been handed out.
  int64_t batches_done() const;

  /// The seed and the position. Prefetched batches do not count.
  StateDict state_dict() const;
  void load_state_dict(const StateDict& saved);
  /// Throws what load_state_dict would, for a position among other samples or batches.
  void check_state_dict(const StateDict& saved) const;

 private:
  detail::Ref<detail::Shared> state_;
};

}  // namespace retape::data
