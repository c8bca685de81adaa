#include "retape/data/data_loader.h"

#include <algorithm>
#include <memory>
#include <numeric>
#include <tuple>

#include "prefetcher.h"
#include "retape/data/batch_plan.h"
#include "retape/data/sample_order.h"
#include "retape/distributed.h"
#include "retape/distributed/detail/agreement.h"

namespace retape::data {
namespace {

using detail::LoadedBatch;
using detail::Ref;
using Position = detail::LoaderPosition;

/// A loader's dataset, options and position. Its loops share them, and so may outlive it.
struct LoaderState final : detail::Shared {
  LoaderState(SharedDataset samples, const DataLoaderOptions& given)
      : dataset(std::move(samples)), options(given) {}

  int64_t batches_for(int64_t samples) const {
    return detail::batch_count(samples, options.batch_size, options.drop_last);
  }

  const SharedDataset dataset;
  const DataLoaderOptions options;
  Position position;
  int64_t shard = 0;
  int64_t shards = 1;
};

/// The first shards get one sample more, if the batch does not divide.
std::span<const int64_t> shard_of(std::span<const int64_t> batch, const LoaderState& loader) {
  const auto start = [&](int64_t shard) {
    const int64_t size = std::ssize(batch);
    return shard * (size / loader.shards) + std::min(shard, size % loader.shards);
  };
  return batch.subspan(start(loader.shard), start(loader.shard + 1) - start(loader.shard));
}

Batch without_samples(Batch batch) {
  for (Tensor& field : batch) {
    if (field.defined() && field.dim() > 0) field = field.slice(0, 0, 0);
  }
  return batch;
}

/// Tells subsets of one size apart. It is 0 for a whole dataset.
int64_t subset_digest(const Dataset& dataset) {
  uint64_t digest = 0;
  for (const auto* part = dynamic_cast<const Subset*>(&dataset); part;
       part = dynamic_cast<const Subset*>(&part->dataset())) {
    digest = detail::digest_indices(digest, part->indices());
  }
  return static_cast<int64_t>(digest);
}

void join_other_shards(LoaderState& loader) {
  distributed::init();
  const DataLoaderOptions& options = loader.options;
  const std::vector<int64_t> subsets = detail::agree_on(
      fmt::format("a new DataLoader of {} samples, with batch_size {}, shuffle {} and drop_last {}",
                  loader.dataset->size(), options.batch_size, options.shuffle, options.drop_last),
      subset_digest(*loader.dataset));
  RETAPE_CHECK(std::ranges::count(subsets, subsets[0]) == std::ssize(subsets), DistributedError,
               "DataLoader: the ranks would shard different subsets; give random_split a generator "
               "with the same seed on all");
  loader.shard = distributed::rank();
  loader.shards = distributed::world_size();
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
        start_(start),
        position_(start),
        size_(loader.dataset->size()),
        next_(start.batch),
        end_(loader.batches_for(size_)) {
    RETAPE_CHECK(size_ >= 0, ValueError, "DataLoader: the dataset's size is {}", size_);
    if (loader.options.shuffle) {
      Generator generator(start.seed_of(-1));
      order_.resize(size_);
      detail::fill_random_order(order_, generator);
    }
    if (loader.options.prefetch > 0) {
      prefetcher_ = std::make_unique<detail::Prefetcher>(
          [this](int64_t number) { return make(number); }, next_, end_, loader.options.prefetch);
    }
    loader.position = start;
  }

  ~EpochLoop() override {
    abandon_orphan();
    const bool is_latest = state_->position == position_ && position_.has_begun;
    if (is_latest && position_.batch >= end_) state_->position.leave_at_end();
  }

  /// False at the end. A batch that throws is passed over, but the loader's position stays before
  /// it.
  bool advance(Batch& batch) {
    if (next_ >= end_) {
      position_.end_epoch();
    } else {
      abandon_orphan();
      const int64_t number = next_++;
      LoadedBatch loaded = prefetcher_ ? prefetcher_->take() : make(number);
      position_.deliver(number, loaded.used_generator, default_generator());
      batch = std::move(loaded.fields);
    }
    state_->position = position_;
    return position_.has_begun;
  }

 private:
  /// A forked child lacks the prefetcher's thread, so it leaks the prefetcher rather than join it.
  void abandon_orphan() {
    if (prefetcher_ && prefetcher_->is_orphaned()) std::ignore = prefetcher_.release();
  }

  std::vector<int64_t> samples_of(int64_t number) const {
    const int64_t first = number * state_->options.batch_size;
    std::vector<int64_t> samples(std::min(size_ - first, state_->options.batch_size));
    if (state_->options.shuffle) {
      std::copy_n(order_.begin() + first, samples.size(), samples.begin());
    } else {
      std::iota(samples.begin(), samples.end(), first);
    }
    return samples;
  }

  LoadedBatch make(int64_t number) const {
    const LoaderState& loader = *state_;
    const std::vector<int64_t> all = samples_of(number);
    const auto own = shard_of(all, loader);
    // Each shard has random numbers of its own.
    Generator generator(start_.seed_of(number * loader.shards + loader.shard));
    Batch batch;
    const bool used_generator = detail::work_on_batch(generator, [&] {
      // Only a sample can tell the shapes and dtypes of an empty shard's fields.
      batch = loader.dataset->get_batch(own.empty() ? std::span(all).first(1) : own);
      if (loader.options.transform) batch = loader.options.transform(std::move(batch));
      if (own.empty()) batch = without_samples(std::move(batch));
    });
    return {std::move(batch), used_generator};
  }

  const Ref<LoaderState> state_;
  const Position start_;  // which the prefetching thread reads
  Position position_;
  const int64_t size_;
  std::vector<int64_t> order_;  // empty without shuffling
  int64_t next_;
  const int64_t end_;
  std::unique_ptr<detail::Prefetcher> prefetcher_;
};

detail::LoaderLayout layout_of(const LoaderState& loader) {
  return {loader.dataset->size(), loader.options.batch_size, loader.options.shuffle,
          subset_digest(*loader.dataset)};
}

Position position_in(const StateDict& saved, const LoaderState& loader) {
  const Position position = Position::from_state(saved, layout_of(loader));
  const int64_t batches = loader.batches_for(loader.dataset->size());
  RETAPE_CHECK(position.batch <= batches, ValueError,
               "DataLoader: the position is after batch {}, but an epoch has {}", position.batch,
               batches);
  return position;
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
    : state_(Ref<detail::Shared>::adopt(new LoaderState(std::move(dataset), options))) {
  RETAPE_CHECK(options.batch_size > 0, ValueError,
               "DataLoader: batch_size must be at least 1, got {}", options.batch_size);
  RETAPE_CHECK(options.prefetch >= 0, ValueError, "DataLoader: prefetch must be at least 0, got {}",
               options.prefetch);
  if (options.seed) {
    loader_in(state_).position = {.seed = *options.seed, .has_seed = true, .keeps_seed = true};
  }
  if (options.shard) join_other_shards(loader_in(state_));
}

DataLoader::Iterator DataLoader::begin() {
  LoaderState& loader = loader_in(state_);
  Iterator first;
  first.loop_ = Ref<detail::Shared>::adopt(new EpochLoop(loader, start_of_next_loop(loader)));
  ++first;
  return first;
}

int64_t DataLoader::size() const { return loader_in(state_).batches_for(dataset().size()); }
const Dataset& DataLoader::dataset() const { return *loader_in(state_).dataset; }
int64_t DataLoader::epoch() const { return loader_in(state_).position.epoch; }
int64_t DataLoader::batches_done() const { return loader_in(state_).position.batch; }

StateDict DataLoader::state_dict() const {
  const LoaderState& loader = loader_in(state_);
  return loader.position.to_state(layout_of(loader));
}

void DataLoader::check_state_dict(const StateDict& saved) const {
  position_in(saved, loader_in(state_));
}

void DataLoader::load_state_dict(const StateDict& saved) {
  loader_in(state_).position = position_in(saved, loader_in(state_));
}

}  // namespace retape::data
