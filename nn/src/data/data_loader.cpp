#include "retape/data/data_loader.h"

#include <algorithm>
#include <memory>
#include <numeric>
#include <tuple>

#include "data/prefetcher.h"
#include "distributed/agreement.h"
#include "retape/data/batch_plan.h"
#include "retape/distributed.h"
#include "saved_numbers.h"

namespace retape::data {
namespace {

using detail::as_saved;
using detail::Ref;

struct Position {
  uint64_t seed = 0;
  int64_t epoch = 0;
  int64_t batch = 0;
  bool has_begun = false;  ///< whether a loop has taken this epoch
};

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

void join_other_shards(Source& source) {
  distributed::init();
  const DataLoaderOptions& options = source.options;
  const std::string call =
      fmt::format("a new DataLoader of {} samples, with batch_size {}, shuffle {} and drop_last {}",
                  source.dataset->size(), options.batch_size, options.shuffle, options.drop_last);
  source.position.seed = detail::agree_on(call, static_cast<int64_t>(source.position.seed))[0];
  source.shard = distributed::rank();
  source.shards = distributed::world_size();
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
        order_(sample_order()),
        next_(start.batch),
        end_(source.batches_for(std::ssize(order_))) {
    if (source.options.prefetch == 0) return;
    prefetcher_ = std::make_unique<detail::Prefetcher>(
        [this](int64_t number) { return make(number); }, next_, end_, source.options.prefetch);
  }

  // A loop can take every batch and still not ask for the end, as the second of two in step does.
  ~Pass() override {
    abandon_orphan();
    Position& position = source_->position;
    if (position.has_begun && position.epoch == start_.epoch && position.batch >= end_) {
      position = {start_.seed, start_.epoch + 1};
    }
  }

  /// False at the end. A batch that throws is passed over, but the loader's position stays before
  /// it.
  bool advance(Batch& batch) {
    if (next_ >= end_) {
      source_->position = {start_.seed, start_.epoch + 1};
      return false;
    }
    abandon_orphan();
    const int64_t number = next_++;
    batch = prefetcher_ ? prefetcher_->take() : make(number);
    source_->position = {start_.seed, start_.epoch, next_, true};
    return true;
  }

 private:
  void abandon_orphan() {
    if (prefetcher_ && prefetcher_->is_orphaned()) std::ignore = prefetcher_.release();
  }

  std::vector<int64_t> sample_order() const {
    const int64_t size = source_->dataset->size();
    RETAPE_CHECK(size >= 0, ValueError, "DataLoader: the dataset's size is {}", size);
    if (source_->options.shuffle) return detail::shuffled_order(size, start_.seed, start_.epoch);
    std::vector<int64_t> order(size);
    std::iota(order.begin(), order.end(), 0);
    return order;
  }

  Batch make(int64_t number) const {
    const DataLoaderOptions& options = source_->options;
    const auto rest = std::span(order_).subspan(number * options.batch_size);
    const auto own = shard_of(rest.first(std::min(std::ssize(rest), options.batch_size)), *source_);
    Batch batch;
    // Each shard has random numbers of its own.
    detail::work_on_batch(start_.seed, start_.epoch, number * source_->shards + source_->shard,
                          [&] {
                            // Only a sample can tell the shapes and dtypes of an empty shard's
                            // fields.
                            batch = source_->dataset->get_batch(own.empty() ? rest.first(1) : own);
                            if (options.transform) batch = options.transform(std::move(batch));
                            if (own.empty()) batch = without_samples(std::move(batch));
                          });
    return batch;
  }

  const Ref<Source> source_;
  const Position start_;
  const std::vector<int64_t> order_;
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
  const Position position = {static_cast<uint64_t>(integer("seed", INT64_MIN)), integer("epoch"),
                             integer("batch")};
  RETAPE_CHECK(position.epoch < INT64_MAX / 2, ValueError, "DataLoader: epoch {} is out of range",
               position.epoch);
  for (const auto& [name, own] : layout_of(source)) {
    RETAPE_CHECK(integer(name) == own.item<int64_t>(), ValueError,
                 "DataLoader: its {} is {}, but the position was saved with {}", name,
                 own.item<int64_t>(), integer(name));
  }
  const int64_t batches = source.batches_for(source.dataset->size());
  RETAPE_CHECK(position.batch <= batches, ValueError,
               "DataLoader: the position is after batch {}, but an epoch has {}", position.batch,
               batches);
  return position;
}

}  // namespace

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
  source_in(source_).position.seed =
      options.seed ? *options.seed : detail::draw_loader_seed(default_generator());
  if (options.shard) join_other_shards(source_in(source_));
}

DataLoader::Iterator DataLoader::begin() {
  Source& source = source_in(source_);
  Position& position = source.position;
  if (position.has_begun) position = {position.seed, position.epoch + 1};
  Iterator first;
  first.pass_ = Ref<detail::Shared>::adopt(new Pass(source, position));
  position.has_begun = true;
  ++first;
  return first;
}

int64_t DataLoader::size() const { return source_in(source_).batches_for(dataset().size()); }
const Dataset& DataLoader::dataset() const { return *source_in(source_).dataset; }
int64_t DataLoader::epoch() const { return source_in(source_).position.epoch; }
int64_t DataLoader::batches_done() const { return source_in(source_).position.batch; }

StateDict DataLoader::state_dict() const {
  const Source& source = source_in(source_);
  StateDict saved = {{"seed", as_saved(static_cast<int64_t>(source.position.seed))},
                     {"epoch", as_saved(source.position.epoch)},
                     {"batch", as_saved(source.position.batch)}};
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
