#include "epoch.h"

#include <algorithm>
#include <numeric>

#include "retape/data/sample_order.h"

namespace retape::detail {
namespace {

/// The first shards get one sample more, if the batch does not divide.
template <class T>
std::span<const T> shard_of(const std::vector<T>& batch, const LoaderState& loader) {
  const auto start = [&](int64_t shard) {
    const int64_t size = std::ssize(batch);
    return shard * (size / loader.shards) + std::min(shard, size % loader.shards);
  };
  return std::span(batch).subspan(start(loader.shard),
                                  start(loader.shard + 1) - start(loader.shard));
}

data::Batch without_samples(data::Batch batch) {
  for (Tensor& field : batch) {
    if (field.defined() && field.dim() > 0) field = field.slice(0, 0, 0);
  }
  return batch;
}

/// This rank's part of a batch, as `fetch` makes it from some of `all`.
template <class T, class Fetch>
data::Batch own_part(const std::vector<T>& all, const LoaderState& loader, const Fetch& fetch) {
  const std::span<const T> own = shard_of(all, loader);
  // Only a sample can tell the shapes and dtypes of an empty shard's fields.
  data::Batch batch = fetch(own.empty() ? std::span(all).first(1) : own);
  if (loader.options.transform) batch = loader.options.transform(std::move(batch));
  return own.empty() ? without_samples(std::move(batch)) : batch;
}

}  // namespace

Epoch::Epoch(const LoaderState& loader, const LoaderPosition& start)
    : loader_(loader), start_(start) {
  if (!loader.dataset) return;
  size_ = (*loader.dataset)->size();
  RETAPE_CHECK(size_ >= 0, ValueError, "DataLoader: the dataset's size is {}", size_);
  if (!loader.options.shuffle && !loader.has_sampler()) return;
  Generator generator(start.seed_of(-1));
  sampler_used_generator_ = work_on_batch(generator, [this] { draw_order(); });
}

void Epoch::draw_order() {
  const data::DataLoaderOptions& options = loader_.options;
  if (options.sampler.draw) {
    order_ = drawn_by(options.sampler);
  } else if (options.batch_sampler.draw) {
    batches_ = options.batch_sampler.draw();
    RETAPE_CHECK(std::ssize(batches_) == options.batch_sampler.size, ValueError,
                 "BatchSampler: its size is {}, but it drew {} batches", options.batch_sampler.size,
                 batches_.size());
    for (Tensor& batch : batches_) {
      batch = sample_numbers("BatchSampler", batch);
      RETAPE_CHECK(batch.numel() > 0, ValueError, "BatchSampler: it drew an empty batch");
    }
  } else if (size_ > 0) {
    order_ = data::random_sampler(size_).draw();
  }
}

std::vector<int64_t> Epoch::samples_of(int64_t number) const {
  if (!batches_.empty()) return batches_[number].to_vector<int64_t>();
  const int64_t first = number * loader_.options.batch_size;
  const int64_t count = order_.defined() ? order_.size(0) : size_;
  std::vector<int64_t> samples(std::min(count - first, loader_.options.batch_size));
  if (order_.defined()) {
    std::copy_n(order_.data_ptr<int64_t>() + first, samples.size(), samples.begin());
  } else {
    std::iota(samples.begin(), samples.end(), first);
  }
  return samples;
}

uint64_t Epoch::digest_with(uint64_t digest, int64_t number) const {
  return digest_indices(digest, samples_of(number));
}

std::vector<data::Sample> Epoch::read_stream(int64_t number, bool& used_generator) {
  std::vector<data::Sample> samples;
  // A resumed loop reads past the earlier batches. All ranks read with the same random numbers.
  for (int64_t batch = reader_ ? number : 0; batch <= number; ++batch) {
    samples.clear();
    Generator generator(start_.seed_of(-1 - batch));
    used_generator = work_on_batch(generator, [&] {
      // A stream that cannot be opened has no batches, where one that cannot be read may go on.
      if (!reader_ && !std::exchange(stream_has_ended_, true)) {
        reader_ = (*loader_.stream)->open();
        RETAPE_CHECK(reader_, ValueError, "IterableDataset: open returned no function");
        stream_has_ended_ = false;
      }
      while (!stream_has_ended_ && std::ssize(samples) < loader_.options.batch_size) {
        data::Sample sample = reader_();
        stream_has_ended_ = sample.empty();
        if (!stream_has_ended_) samples.push_back(std::move(sample));
      }
    });
    if (samples.empty()) break;
  }
  if (loader_.options.drop_last && std::ssize(samples) < loader_.options.batch_size) return {};
  return samples;
}

LoadedBatch Epoch::make(int64_t number) {
  LoadedBatch made = {.used_generator = sampler_used_generator_};
  std::vector<data::Sample> read;
  std::vector<int64_t> chosen;
  if (loader_.stream) {
    read = read_stream(number, made.used_generator);
    made.is_end = read.empty();
    if (made.is_end) return made;
  } else {
    chosen = samples_of(number);
    for (const int64_t index : chosen) {
      RETAPE_CHECK(index >= 0 && index < size_, IndexError,
                   "DataLoader: the sampler chose sample {}, but the dataset has {}", index, size_);
    }
  }
  // Each shard has random numbers of its own.
  Generator generator(start_.seed_of(number * loader_.shards + loader_.shard));
  made.used_generator |= work_on_batch(generator, [&] {
    made.fields =
        loader_.stream
            ? own_part(read, loader_, [&](auto own) { return (*loader_.stream)->collate(own); })
            : own_part(chosen, loader_,
                       [&](auto own) { return (*loader_.dataset)->get_batch(own); });
  });
  return made;
}

}  // namespace retape::detail
