#include "retape/data/data_loader.h"

#include <algorithm>
#include <memory>
#include <tuple>

#include "epoch.h"
#include "retape/data/sample_order.h"
#include "retape/distributed.h"
#include "retape/distributed/detail/agreement.h"
#include "retape/io/detail/saved_numbers.h"

namespace retape::data {
namespace {

using detail::LoadedBatch;
using detail::LoaderState;
using detail::Ref;
using Position = detail::LoaderPosition;

constexpr int64_t max_threads = 1024;
constexpr int64_t max_stream_prefetch = 1 << 20;

/// Tells subsets of one size apart. It is 0 for a whole dataset.
uint64_t subset_digest(const Dataset& dataset, uint64_t digest = 0) {
  if (const auto* subset = dynamic_cast<const Subset*>(&dataset)) {
    return subset_digest(subset->dataset(), detail::digest_indices(digest, subset->indices()));
  }
  if (const auto* joined = dynamic_cast<const ConcatDataset*>(&dataset)) {
    for (const SharedDataset& part : joined->datasets()) digest = subset_digest(*part, digest);
  }
  return digest;
}

/// A stream's size is saved as 0.
detail::LoaderLayout layout_of(const LoaderState& loader) {
  const Dataset* dataset = loader.dataset ? &**loader.dataset : nullptr;
  return {dataset ? dataset->size() : 0, loader.options.batch_size, loader.options.shuffle,
          dataset ? static_cast<int64_t>(subset_digest(*dataset)) : 0};
}

void check_options(const LoaderState& loader) {
  const DataLoaderOptions& options = loader.options;
  const auto check = [](bool holds, const char* message) {
    RETAPE_CHECK(holds, ValueError, "DataLoader: {}", message);
  };
  RETAPE_CHECK(options.batch_size > 0, ValueError,
               "DataLoader: batch_size must be at least 1, got {}", options.batch_size);
  RETAPE_CHECK(options.prefetch >= 0, ValueError, "DataLoader: prefetch must be at least 0, got {}",
               options.prefetch);
  RETAPE_CHECK(options.prefetch_threads > 0 && options.prefetch_threads <= max_threads, ValueError,
               "DataLoader: prefetch_threads must be from 1 to {}, got {}", max_threads,
               options.prefetch_threads);
  check((options.sampler.draw || options.sampler.size == 0) &&
            (options.batch_sampler.draw || options.batch_sampler.size == 0),
        "the sampler has no draw function");
  check(!options.shuffle || !loader.has_sampler(),
        "a sampler decides the order, so it cannot shuffle");
  check(!options.batch_sampler.draw ||
            (options.batch_size == 1 && !options.drop_last && !options.sampler.draw),
        "a batch_sampler excludes batch_size, sampler and drop_last");
  check(!options.worker_init_fn || options.prefetch > 0 || options.prefetch_threads > 1,
        "worker_init_fn runs on a prefetching thread, so it needs prefetch");
  if (!loader.stream) return;
  check(!options.shuffle && !loader.has_sampler() && options.prefetch_threads == 1,
        "one thread reads a stream in its own order, so it takes no shuffle, sampler or "
        "prefetch_threads");
  RETAPE_CHECK(options.prefetch <= max_stream_prefetch, ValueError,
               "DataLoader: prefetch must be at most {} for a stream, got {}", max_stream_prefetch,
               options.prefetch);
}

void join_other_shards(LoaderState& loader) {
  distributed::init();
  const DataLoaderOptions& options = loader.options;
  const detail::LoaderLayout layout = layout_of(loader);
  const std::vector<int64_t> subsets = detail::agree_on(
      fmt::format("a new DataLoader of {} samples, with batch_size {}, shuffle {} and drop_last {}",
                  layout.dataset_size, options.batch_size, options.shuffle, options.drop_last),
      layout.subset);
  RETAPE_CHECK(std::ranges::count(subsets, subsets[0]) == std::ssize(subsets), DistributedError,
               "DataLoader: the ranks would shard different subsets; give random_split a generator "
               "with the same seed on all");
  loader.shard = distributed::rank();
  loader.shards = distributed::world_size();
}

void set_up(LoaderState& loader) {
  check_options(loader);
  const std::optional<uint64_t>& seed = loader.options.seed;
  if (seed) loader.position = {.seed = *seed, .has_seed = true, .keeps_seed = true};
  if (loader.options.shard) join_other_shards(loader);
}

Position start_of_next_loop(const LoaderState& loader) {
  Position start = loader.position;
  start.begin_loop(default_generator(), loader.options.shuffle);
  if (loader.options.shard) {
    const std::string call =
        fmt::format("batch {} of epoch {} of a DataLoader", start.batch, start.epoch);
    start.seed = detail::agree_on(call, static_cast<int64_t>(start.seed))[0];
  }
  return start;
}

LoaderState& loader_in(const Ref<detail::Shared>& shared) {
  RETAPE_CHECK(shared, ValueError, "DataLoader: it has been moved from");
  return static_cast<LoaderState&>(*shared);
}

/// One loop over an epoch.
class EpochLoop final : public detail::Shared {
 public:
  EpochLoop(LoaderState& loader, const Position& start)
      : state_(Ref<LoaderState>::share(&loader)),
        epoch_(loader, start),
        position_(start),
        next_(start.batch),
        end_(loader.batches()) {
    if (loader.has_sampler()) check_sampler();
    if (loader.options.prefetch > 0 || loader.options.prefetch_threads > 1) {
      prefetcher_ = std::make_unique<detail::Prefetcher>(
          [this](int64_t number) { return epoch_.make(number); }, next_, end_, loader.options,
          start.seed_of(INT64_MIN));
    }
    loader.position = start;
    loader.sampled = sampled_;
  }

  ~EpochLoop() override {
    abandon_orphan();
    const bool is_latest = state_->position == position_ && position_.has_begun;
    if (is_latest && position_.batch >= end_) state_->position.leave_at_end();
  }

  /// False at the end. A batch that throws is passed over, but the loader's position stays before
  /// it.
  bool advance(Batch& batch) {
    LoadedBatch loaded = {.is_end = true};
    if (next_ < end_) {
      abandon_orphan();
      RETAPE_CHECK(!is_stream_lost_, ValueError,
                   "DataLoader: a forked child cannot go on with a prefetched stream");
      const int64_t number = next_++;
      if (state_->has_sampler()) sampled_ = epoch_.digest_with(sampled_, number);
      loaded = prefetcher_ ? prefetcher_->take() : epoch_.make(number);
    }
    if (loaded.is_end) {
      position_.end_epoch();
    } else {
      position_.deliver(next_ - 1, loaded.used_generator, default_generator());
      batch = std::move(loaded.fields);
    }
    state_->sampled = loaded.is_end ? 0 : sampled_;
    state_->position = position_;
    return position_.has_begun;
  }

 private:
  /// A forked child lacks the prefetcher's threads, so it leaks the prefetcher rather than join
  /// them.
  void abandon_orphan() {
    if (!prefetcher_ || !prefetcher_->is_orphaned()) return;
    std::ignore = prefetcher_.release();
    // What the threads had read of a stream is lost, and the parent shares its files.
    is_stream_lost_ = state_->stream.has_value();
  }

  /// A sampler must choose the batches before a loaded position as it did then, and the same ones
  /// on all ranks.
  void check_sampler() {
    const LoaderState& loader = *state_;
    for (int64_t number = 0; number < std::min(next_, end_); ++number) {
      sampled_ = epoch_.digest_with(sampled_, number);
    }
    RETAPE_CHECK(next_ == 0 || next_ >= end_ || sampled_ == loader.sampled, ValueError,
                 "DataLoader: the sampler gives another order than it did before the position was "
                 "saved, so some samples would come twice and others never; let it draw from the "
                 "default generator");
    if (!loader.options.shard) return;
    uint64_t whole = sampled_;
    for (int64_t number = next_; number < end_; ++number) whole = epoch_.digest_with(whole, number);
    const std::vector<int64_t> all =
        detail::agree_on("a sampler's epoch", static_cast<int64_t>(whole));
    RETAPE_CHECK(std::ranges::count(all, all[0]) == std::ssize(all), DistributedError,
                 "DataLoader: the ranks' samplers chose different samples to shard");
  }

  const Ref<LoaderState> state_;
  detail::Epoch epoch_;  // which the prefetching threads use
  Position position_;
  int64_t next_;
  const int64_t end_;
  uint64_t sampled_ = 0;
  bool is_stream_lost_ = false;
  std::unique_ptr<detail::Prefetcher> prefetcher_;
};

Position position_in(const StateDict& saved, const LoaderState& loader) {
  const Position position = Position::from_state(saved, layout_of(loader));
  const int64_t batches = loader.batches();
  RETAPE_CHECK(position.batch <= batches, ValueError,
               "DataLoader: the position is after batch {}, but an epoch has {}", position.batch,
               batches);
  return position;
}

uint64_t sampled_in(const StateDict& saved) {
  return saved.contains("sampled")
             ? detail::saved_integer("DataLoader", saved, "sampled", INT64_MIN)
             : 0;
}

}  // namespace

const Batch& DataLoader::Iterator::operator*() const {
  RETAPE_CHECK(
      loop_, IndexError,
      "DataLoader: this epoch has no more batches; a loaded position may be at its end, so "
      "look at a batch before loading");
  return batch_;
}

DataLoader::Iterator& DataLoader::Iterator::operator++() {
  RETAPE_CHECK(loop_, IndexError, "DataLoader: this epoch has no more batches");
  batch_.clear();
  if (!static_cast<EpochLoop&>(*loop_).advance(batch_)) loop_ = {};
  return *this;
}

DataLoader::DataLoader(SharedDataset dataset, const DataLoaderOptions& options)
    : state_(Ref<detail::Shared>::adopt(new LoaderState(options))) {
  loader_in(state_).dataset = std::move(dataset);
  set_up(loader_in(state_));
}

DataLoader::DataLoader(detail::Held<IterableDataset> stream, const DataLoaderOptions& options)
    : state_(Ref<detail::Shared>::adopt(new LoaderState(options))) {
  loader_in(state_).stream = std::move(stream);
  set_up(loader_in(state_));
}

DataLoader::Iterator DataLoader::begin() {
  LoaderState& loader = loader_in(state_);
  Iterator first;
  first.loop_ = Ref<detail::Shared>::adopt(new EpochLoop(loader, start_of_next_loop(loader)));
  ++first;
  return first;
}

int64_t DataLoader::size() const {
  RETAPE_CHECK(loader_in(state_).dataset, ValueError, "DataLoader: a stream has no size");
  return loader_in(state_).batches();
}

const Dataset& DataLoader::dataset() const {
  RETAPE_CHECK(loader_in(state_).dataset, ValueError, "DataLoader: a stream is no Dataset");
  return **loader_in(state_).dataset;
}

int64_t DataLoader::epoch() const { return loader_in(state_).position.epoch; }
int64_t DataLoader::batches_done() const { return loader_in(state_).position.batch; }

StateDict DataLoader::state_dict() const {
  const LoaderState& loader = loader_in(state_);
  StateDict saved = loader.position.to_state(layout_of(loader));
  if (loader.has_sampler()) {
    saved.set("sampled", detail::as_saved(static_cast<int64_t>(loader.sampled)));
  }
  return saved;
}

void DataLoader::check_state_dict(const StateDict& saved) const {
  position_in(saved, loader_in(state_));
  sampled_in(saved);
}

void DataLoader::load_state_dict(const StateDict& saved) {
  LoaderState& loader = loader_in(state_);
  const uint64_t sampled = sampled_in(saved);
  loader.position = position_in(saved, loader);
  loader.sampled = sampled;
}

}  // namespace retape::data
