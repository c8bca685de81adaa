#include <algorithm>
#include <map>

#include "retape/core/index.h"
#include "retape/data/dataset.h"
#include "retape/ops/creation.h"

namespace retape::data {

ConcatDataset::ConcatDataset(const std::vector<SharedDataset>& datasets)
    : datasets_(datasets), starts_{0} {
  RETAPE_CHECK(!datasets_.empty(), ValueError, "ConcatDataset: there are no datasets");
  for (const SharedDataset& part : datasets_) {
    const int64_t count = part->size();
    RETAPE_CHECK(count >= 0 && count <= INT64_MAX - starts_.back(), ValueError,
                 "ConcatDataset: a dataset's size is {}", count);
    starts_.push_back(starts_.back() + count);
  }
}

ConcatDataset::ConcatDataset(const ConcatDataset&) = default;
ConcatDataset& ConcatDataset::operator=(const ConcatDataset&) = default;
ConcatDataset::~ConcatDataset() = default;

int64_t ConcatDataset::size() const { return starts_.back(); }

size_t ConcatDataset::part_of(int64_t index) const {
  RETAPE_CHECK(index >= 0 && index < size(), IndexError,
               "ConcatDataset: index {} is out of range for {} samples", index, size());
  return std::ranges::upper_bound(starts_, index) - starts_.begin() - 1;
}

Sample ConcatDataset::get(int64_t index) const {
  const size_t part = part_of(index);
  return datasets_[part]->get(index - starts_[part]);
}

Batch ConcatDataset::get_batch(std::span<const int64_t> indices) const {
  RETAPE_CHECK(!indices.empty(), ValueError, "Dataset: a batch needs at least one sample");
  std::map<size_t, std::vector<int64_t>> positions;
  for (int64_t i = 0; i < std::ssize(indices); ++i) positions[part_of(indices[i])].push_back(i);

  Batch batch;
  for (const auto& [part, own] : positions) {
    std::vector<int64_t> inner;
    for (const int64_t position : own) inner.push_back(indices[position] - starts_[part]);
    Batch piece = datasets_[part]->get_batch(inner);
    if (positions.size() == 1) return piece;
    const bool is_first = part == positions.begin()->first;
    RETAPE_CHECK(is_first || piece.size() == batch.size(), ValueError,
                 "ConcatDataset: dataset {} has {} fields, but another has {}", part, piece.size(),
                 batch.size());
    for (size_t f = 0; f < piece.size(); ++f) {
      const Tensor& field = piece[f];
      Shape shape = field.shape();
      RETAPE_CHECK(!shape.empty() && shape[0] == std::ssize(own), ShapeError,
                   "ConcatDataset: field {} of dataset {} has shape {} for {} samples", f, part,
                   shape, own.size());
      shape[0] = std::ssize(indices);
      if (is_first) batch.push_back(field.new_empty(shape));
      RETAPE_CHECK(batch[f].shape() == shape && batch[f].dtype() == field.dtype(), ShapeError,
                   "ConcatDataset: field {} would be {} of shape {} from dataset {}, but {} of "
                   "shape {} from another",
                   f, field.dtype(), shape, part, batch[f].dtype(), batch[f].shape());
      batch[f].index_put_({tensor(own, own.size(), {.device = field.device()})}, field);
    }
  }
  return batch;
}

}  // namespace retape::data
