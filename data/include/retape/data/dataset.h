#pragma once

#include <cstdint>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "retape/core/api.h"
#include "retape/core/held.h"
#include "retape/core/tensor.h"

namespace retape::data {

/// The fields of one sample, such as an image and its label.
using Sample = std::vector<Tensor>;
/// The same fields for several samples, each stacked along a new first dim.
using Batch = std::vector<Tensor>;

/// Samples by number. A loader that prefetches calls it on another thread.
class RETAPE_API Dataset {
 public:
  virtual ~Dataset();

  virtual int64_t size() const = 0;
  virtual Sample get(int64_t index) const = 0;
  /// Stacks the samples. Override it to pad them, or to fetch them all at once.
  virtual Batch get_batch(std::span<const int64_t> indices) const;

 protected:
  Dataset() = default;
  Dataset(const Dataset&) = default;
  Dataset(Dataset&&) = default;
  Dataset& operator=(const Dataset&) = default;
  Dataset& operator=(Dataset&&) = default;
};

/// A dataset of any type, which is copied or moved in. Copies of this share it.
class SharedDataset {
 public:
  template <class Derived>
    requires std::is_base_of_v<Dataset, Derived>
  SharedDataset(Derived dataset) : held_(std::move(dataset)) {}

  const Dataset& operator*() const { return *held_; }
  const Dataset* operator->() const { return held_.operator->(); }

 private:
  detail::Held<Dataset> held_;
};

/// The rows of tensors that agree in their first dim. They may be on any device.
class RETAPE_API TensorDataset : public Dataset {
 public:
  explicit TensorDataset(std::vector<Tensor> tensors);

  int64_t size() const override { return tensors_[0].size(0); }
  Sample get(int64_t index) const override;
  Batch get_batch(std::span<const int64_t> indices) const override;

 private:
  std::vector<Tensor> tensors_;
};

/// Some samples of another dataset.
class RETAPE_API Subset : public Dataset {
 public:
  Subset(SharedDataset dataset, std::vector<int64_t> indices);

  int64_t size() const override { return static_cast<int64_t>(indices_.size()); }
  Sample get(int64_t index) const override;
  Batch get_batch(std::span<const int64_t> indices) const override;

  /// The dataset that the indices count in.
  const Dataset& dataset() const { return *dataset_; }
  const std::vector<int64_t>& indices() const { return indices_; }

 private:
  int64_t outer_index(int64_t index) const;

  SharedDataset dataset_;
  std::vector<int64_t> indices_;
};

/// The samples of several datasets, one after another.
class RETAPE_API ConcatDataset : public Dataset {
 public:
  explicit ConcatDataset(const std::vector<SharedDataset>& datasets);
  ConcatDataset(const ConcatDataset&);
  ConcatDataset& operator=(const ConcatDataset&);
  ~ConcatDataset() override;

  int64_t size() const override;
  Sample get(int64_t index) const override;
  /// Joins what each dataset's own get_batch gives for its samples.
  Batch get_batch(std::span<const int64_t> indices) const override;

  const std::vector<SharedDataset>& datasets() const { return datasets_; }

 private:
  size_t part_of(int64_t index) const;

  std::vector<SharedDataset> datasets_;
  std::vector<int64_t> starts_;  ///< of each dataset, and last the size
};

/// Samples that come one after another and have no numbers, such as the lines of a large file.
class RETAPE_API IterableDataset {
 public:
  virtual ~IterableDataset();

  /// Starts an epoch. Each call of the result gives the next sample, or no fields at the end.
  virtual Callback<Sample()> open() const = 0;
  /// Stacks the samples. Override it to pad them.
  virtual Batch collate(std::span<const Sample> samples) const;

 protected:
  IterableDataset() = default;
  IterableDataset(const IterableDataset&) = default;
  IterableDataset(IterableDataset&&) = default;
  IterableDataset& operator=(const IterableDataset&) = default;
  IterableDataset& operator=(IterableDataset&&) = default;
};

/// Deals the samples at random into subsets, whose lengths must add up to the dataset's. Without
/// a generator or a manual_seed it deals in one fixed way, so a resumed run gets the same subsets.
RETAPE_API std::vector<Subset> random_split(const SharedDataset& dataset,
                                            const std::vector<int64_t>& lengths,
                                            const GeneratorOptions& options = {});

}  // namespace retape::data
