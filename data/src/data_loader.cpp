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
#include "retape/io/detail/saved_numbers.h"

namespace retape::data {
namespace {

using detail::as_saved;
using detail::MadeBatch;
using detail::Ref;
using Position = detail::LoaderPosition;

/// A loader's contents, which its loops share.
struct Source final : detail::Shared {
  Source(SharedDataset samples, const DataLoaderOptions& given)
      : dataset(std::move(samples)), options(given) {}

  int64_t batches_for(int64_t samples) const {
    const bool has_rest = samples % options.batch_size != 0 && !options.drop_last;
    return samples / options.batch_size + (has_rest ? 1 : 0);
  }

  const SharedDataset dataset;
  const DataLoaderOptions options;
  Position position;
  int64_t shard = 0;
  int64_t shards = 1;
};

/// The first shards get one sample more, if the batch does not divide.
std::span<const int64_t> shard_of(std::span<const int64_t> batch, const Source& source) {
  const auto start = [&](int64_t shard) {
    const int64_t size = std::ssize(batch);
    return shard * (size / source.shards) + std::min(shard, size % source.shards);
  };
  return batch.subspan(start(source.shard), start(source.shard + 1) - start(source.shard));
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

void join_other_shards(Source& source) {
  distributed::init();
  const DataLoaderOptions& options = source.options;
  const std::vector<int64_t> subsets = detail::agree_on(
      fmt::format("a new DataLoader of {} samples, with batch_size {}, shuffle {} and drop_last {}",
                  source.dataset->size(), options.batch_size, options.shuffle, options.drop_last),
      subset_digest(*source.dataset));
  RETAPE_CHECK(std::ranges::count(subsets, subsets[0]) == std::ssize(subsets), DistributedError,
               "DataLoader: the ranks would shard different subsets; give random_split a generator "
               "with the same seed on all");
  source.shard = distributed::rank();
  source.shards = distributed::world_size();
}

Position start_of_next_loop(const Source& source) {
  Position start = source.position;
  start.begin_loop(default_generator(), source.options.shuffle);
  if (source.options.shard) {
    const std::string call =
        fmt::format("batch {} of epoch {} of a DataLoader", start.batch, start.epoch);
    start.seed = detail::agree_on(call, static_cast<int64_t>(start.seed))[0];
  }
  return start;
}

Source& source_in(const Ref<detail::Shared>& shared) {
  RETAPE_CHECK(shared, ValueError, "DataLoader: it has been moved from");
  return static_cast<Source&>(*shared);
}

/// One loop over an epoch.
class Pass final : public detail::Shared {
 public:
  Pass(Source& source, const Position& start)
      : source_(Ref<Source>::share(&source)),
        start_(start),
        position_(start),
        size_(source.dataset->size()),
        next_(start.batch),
        end_(source.batches_for(size_)) {
    RETAPE_CHECK(size_ >= 0, ValueError, "DataLoader: the dataset's size is {}", size_);
    if (source.options.shuffle) {
      Generator generator(start.seed_of(-1));
      order_.resize(size_);
      detail::fill_random_order(order_, generator);
    }
    if (source.options.prefetch > 0) {
      prefetcher_ = std::make_unique<detail::Prefetcher>(
          [this](int64_t number) { return make(number); }, next_, end_, source.options.prefetch);
    }
    source.position = start;
  }

  ~Pass() override {
    abandon_orphan();
    const bool is_latest = source_->position == position_ && position_.has_begun;
    if (is_latest && position_.batch >= end_) source_->position.leave_at_end();
  }

  /// False at the end. A batch that throws is passed over, but the loader's position stays before
  /// it.
  bool advance(Batch& batch) {
    if (next_ >= end_) {
      position_.end_epoch();
    } else {
      abandon_orphan();
      const int64_t number = next_++;
      MadeBatch made = prefetcher_ ? prefetcher_->take() : make(number);
      position_.hand_out(number, made.drew, default_generator());
      batch = std::move(made.fields);
    }
    source_->position = position_;
    return position_.has_begun;
  }

 private:
  void abandon_orphan() {
    if (prefetcher_ && prefetcher_->is_orphaned()) std::ignore = prefetcher_.release();
  }

  std::vector<int64_t> samples_of(int64_t number) const {
    const int64_t first = number * source_->options.batch_size;
    std::vector<int64_t> samples(std::min(size_ - first, source_->options.batch_size));
    if (source_->options.shuffle) {
      std::copy_n(order_.begin() + first, samples.size(), samples.begin());
    } else {
      std::iota(samples.begin(), samples.end(), first);
    }
    return samples;
  }

  MadeBatch make(int64_t number) const {
    const Source& source = *source_;
    const std::vector<int64_t> all = samples_of(number);
    const auto own = shard_of(all, source);
    // Each shard has random numbers of its own.
    Generator generator(start_.seed_of(number * source.shards + source.shard));
    Batch batch;
    const bool drew = detail::work_on_batch(generator, [&] {
      // Only a sample can tell the shapes and dtypes of an empty shard's fields.
      batch = source.dataset->get_batch(own.empty() ? std::span(all).first(1) : own);
      if (source.options.transform) batch = source.options.transform(std::move(batch));
      if (own.empty()) batch = without_samples(std::move(batch));
    });
    return {std::move(batch), drew};
  }

  const Ref<Source> source_;
  const Position start_;  // which the prefetching thread reads
  Position position_;
  const int64_t size_;
  std::vector<int64_t> order_;  // empty without shuffling
  int64_t next_;
  const int64_t end_;
  std::unique_ptr<detail::Prefetcher> prefetcher_;
};

/// What decides which samples a batch of a given number holds.
StateDict layout_of(const Source& source) {
  return {{"dataset_size", as_saved(source.dataset->size())},
          {"batch_size", as_saved(source.options.batch_size)},
          {"shuffle", as_saved(source.options.shuffle)}};
}

Position position_in(const StateDict& saved, const Source& source) {
  const auto integer = [&](std::string_view name, int64_t least = 0) {
    return detail::saved_integer("DataLoader", saved, name, least);
  };
  // Version 1 of the format lacks the entries after "batch", and had one seed for all epochs.
  const auto or_else = [&](std::string_view name, int64_t absent) {
    return saved.contains(name) ? integer(name) : absent;
  };
  const Position position = {.seed = static_cast<uint64_t>(integer("seed", INT64_MIN)),
                             .epoch = integer("epoch"),
                             .batch = integer("batch"),
                             .loops = or_else("loops", integer("epoch")),
                             .has_seed = or_else("has_seed", 1) != 0,
                             .keeps_seed = or_else("keeps_seed", 1) != 0,
                             .was_loaded = true};
  const int64_t most = std::max(position.epoch, position.loops);
  RETAPE_CHECK(most < INT64_MAX / 2, ValueError, "DataLoader: epoch {} is out of range", most);
  for (const auto& [name, own] : layout_of(source)) {
    RETAPE_CHECK(integer(name) == own.item<int64_t>(), ValueError,
                 "DataLoader: its {} is {}, but the position was saved with {}", name,
                 own.item<int64_t>(), integer(name));
  }
  RETAPE_CHECK(
      !saved.contains("subset") || integer("subset", INT64_MIN) == subset_digest(*source.dataset),
      ValueError,
      "DataLoader: the position was saved for another subset, so the run would train on samples "
      "that it had held out; split with the same seed as then");
  const int64_t batches = source.batches_for(source.dataset->size());
  RETAPE_CHECK(position.batch <= batches, ValueError,
               "DataLoader: the position is after batch {}, but an epoch has {}", position.batch,
               batches);
  return position;
}

}  // namespace

const Batch& DataLoader::Iterator::operator*() const {
  RETAPE_CHECK(
      pass_, IndexError,
      "DataLoader: this epoch has no more batches; a loaded position may be at its end, so "
      "look at a batch before loading");
  return batch_;
}

DataLoader::Iterator& DataLoader::Iterator::operator++() {
  RETAPE_CHECK(pass_, IndexError, "DataLoader: this epoch has no more batches");
  batch_.clear();
  if (!static_cast<Pass&>(*pass_).advance(batch_)) pass_ = {};
  return *this;
}

DataLoader::DataLoader(SharedDataset dataset, const DataLoaderOptions& options)
    : source_(Ref<detail::Shared>::adopt(new Source(std::move(dataset), options))) {
  RETAPE_CHECK(options.batch_size > 0, ValueError,
               "DataLoader: batch_size must be at least 1, got {}", options.batch_size);
  RETAPE_CHECK(options.prefetch >= 0, ValueError, "DataLoader: prefetch must be at least 0, got {}",
               options.prefetch);
  if (options.seed) {
    source_in(source_).position = {.seed = *options.seed, .has_seed = true, .keeps_seed = true};
  }
  if (options.shard) join_other_shards(source_in(source_));
}

DataLoader::Iterator DataLoader::begin() {
  Source& source = source_in(source_);
  Iterator first;
  first.pass_ = Ref<detail::Shared>::adopt(new Pass(source, start_of_next_loop(source)));
  ++first;
  return first;
}

int64_t DataLoader::size() const { return source_in(source_).batches_for(dataset().size()); }
const Dataset& DataLoader::dataset() const { return *source_in(source_).dataset; }
int64_t DataLoader::epoch() const { return source_in(source_).position.epoch; }
int64_t DataLoader::batches_done() const { return source_in(source_).position.batch; }

StateDict DataLoader::state_dict() const {
  const Source& source = source_in(source_);
  const Position position = source.position.to_save();
  StateDict saved = {{"seed", as_saved(static_cast<int64_t>(position.seed))},
                     {"epoch", as_saved(position.epoch)},
                     {"batch", as_saved(position.batch)},
                     {"loops", as_saved(position.loops)},
                     {"has_seed", as_saved(position.has_seed)},
                     {"keeps_seed", as_saved(position.keeps_seed)},
                     {"subset", as_saved(subset_digest(*source.dataset))}};
  saved.merge(layout_of(source));
  return saved;
}

void DataLoader::check_state_dict(const StateDict& saved) const {
  position_in(saved, source_in(source_));
}

void DataLoader::load_state_dict(const StateDict& saved) {
  source_in(source_).position = position_in(saved, source_in(source_));
}

}  // namespace retape::data
