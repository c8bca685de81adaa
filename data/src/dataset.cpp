#include "retape/data/dataset.h"

#include <numeric>

#include "retape/core/function_ref.h"
#include "retape/data/sample_order.h"
#include "retape/ops/creation.h"
#include "retape/ops/shaping.h"

namespace retape::data {

namespace {

/// Stacks each field of the samples that `get` gives for `numbers`. `to_pad` is the method to
/// override for samples of different shapes.
Batch stacked(std::span<const int64_t> numbers, FunctionRef<Sample(int64_t)> get,
              const char* to_pad) {
  RETAPE_CHECK(!numbers.empty(), ValueError, "Dataset: a batch needs at least one sample");
  std::vector<std::vector<Tensor>> fields;
  for (size_t i = 0; i < numbers.size(); ++i) {
    Sample sample = get(numbers[i]);
    if (i == 0) fields.resize(sample.size());
    RETAPE_CHECK(sample.size() == fields.size(), ValueError,
                 "Dataset: sample {} has {} fields, but sample {} has {}", numbers[i],
                 sample.size(), numbers[0], fields.size());
    for (size_t f = 0; f < fields.size(); ++f) {
      RETAPE_CHECK(i == 0 || sample[f].shape() == fields[f][0].shape(), ShapeError,
                   "Dataset: field {} has shape {} in sample {}, but {} in sample {}; override "
                   "{} to pad them",
                   f, sample[f].shape(), numbers[i], fields[f][0].shape(), numbers[0], to_pad);
      fields[f].push_back(std::move(sample[f]));
    }
  }
  Batch batch;
  for (const std::vector<Tensor>& field : fields) batch.push_back(stack(field));
  return batch;
}

}  // namespace

Dataset::~Dataset() = default;

Batch Dataset::get_batch(std::span<const int64_t> indices) const {
  return stacked(indices, [this](int64_t index) { return get(index); }, "get_batch");
}

IterableDataset::~IterableDataset() = default;

Batch IterableDataset::collate(std::span<const Sample> samples) const {
  std::vector<int64_t> positions(samples.size());
  std::iota(positions.begin(), positions.end(), 0);
  return stacked(positions, [&](int64_t position) { return samples[position]; }, "collate");
}

TensorDataset::TensorDataset(std::vector<Tensor> tensors) : tensors_(std::move(tensors)) {
  RETAPE_CHECK(!tensors_.empty(), ValueError, "TensorDataset: there are no tensors");
  for (const Tensor& tensor : tensors_) {
    RETAPE_CHECK(tensor.dim() > 0 && tensor.size(0) == tensors_[0].size(0), ShapeError,
                 "TensorDataset: the tensors need a first dim of one size, got {} and {}",
                 tensors_[0].shape(), tensor.shape());
  }
}

Sample TensorDataset::get(int64_t index) const {
  Sample sample;
  for (const Tensor& tensor : tensors_) sample.push_back(tensor.select(0, index));
  return sample;
}

Batch TensorDataset::get_batch(std::span<const int64_t> indices) const {
  Tensor rows = retape::tensor(indices, indices.size(), {.device = tensors_[0].device()});
  Batch batch;
  for (const Tensor& tensor : tensors_) {
    batch.push_back(tensor.index_select(0, rows.to(tensor.device())));
  }
  return batch;
}

Subset::Subset(SharedDataset dataset, std::vector<int64_t> indices)
    : dataset_(std::move(dataset)), indices_(std::move(indices)) {
  const int64_t count = dataset_->size();
  for (const int64_t index : indices_) {
    RETAPE_CHECK(index >= 0 && index < count, IndexError,
                 "Subset: index {} is out of range for {} samples", index, count);
  }
}

int64_t Subset::outer_index(int64_t index) const {
  RETAPE_CHECK(index >= 0 && index < size(), IndexError,
               "Subset: index {} is out of range for {} samples", index, size());
  return indices_[index];
}

Sample Subset::get(int64_t index) const { return dataset_->get(outer_index(index)); }

Batch Subset::get_batch(std::span<const int64_t> indices) const {
  std::vector<int64_t> outer;
  for (const int64_t index : indices) outer.push_back(outer_index(index));
  return dataset_->get_batch(outer);
}

std::vector<Subset> random_split(const SharedDataset& dataset, const std::vector<int64_t>& lengths,
                                 const GeneratorOptions& options) {
  const int64_t size = dataset->size();
  int64_t left = size;
  for (const int64_t length : lengths) left = length >= 0 && length <= left ? left - length : -1;
  RETAPE_CHECK(left == 0, ValueError,
               "random_split: the lengths must be at least 0 and add up to the dataset's {}", size);
  std::vector<int64_t> order(size);
  detail::fill_split_order(order, options.generator);
  std::vector<Subset> subsets;
  auto next = order.begin();
  for (const int64_t length : lengths) {
    subsets.emplace_back(dataset, std::vector(next, next + length));
    next += length;
  }
  return subsets;
}

}  // namespace retape::data
