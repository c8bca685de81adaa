#pragma once

#include <cstdint>
#include <optional>

#include "retape/core/api.h"
#include "retape/core/tensor.h"

// Ops that sort, search and count. NaN is above every number.

namespace retape {

inline ValuesAndIndices sort(const Tensor& x, int64_t dim = -1, const SortOptions& options = {}) {
  return x.sort(dim, options);
}
inline Tensor argsort(const Tensor& x, int64_t dim = -1, const SortOptions& options = {}) {
  return x.argsort(dim, options);
}
inline ValuesAndIndices topk(const Tensor& x, int64_t k, int64_t dim = -1,
                             const TopkOptions& options = {}) {
  return x.topk(k, dim, options);
}
inline Unique unique(const Tensor& x, const UniqueOptions& options = {}) {
  return x.unique(options);
}
inline Tensor bincount(const Tensor& x, const Tensor& weights = {},
                       const BincountOptions& options = {}) {
  return x.bincount(weights, options);
}
/// Keeps one of each run of equal neighbours.
inline Unique unique_consecutive(const Tensor& x, const UniqueConsecutiveOptions& options = {}) {
  return x.unique_consecutive(options);
}
/// The k-th smallest element, counting from 1.
inline ValuesAndIndices kthvalue(const Tensor& x, int64_t k, int64_t dim = -1,
                                 const KeepdimOptions& options = {}) {
  return x.kthvalue(k, dim, options);
}
/// The value below which a share `q` of the elements lie. A vector of shares adds a first dim.
inline Tensor quantile(const Tensor& x, const Operand& q, std::optional<int64_t> dim = {},
                       const QuantileOptions& options = {}) {
  return x.quantile(q, dim, options);
}
/// The counts in equal bins from `min` to `max`, or over the elements' range if those are equal.
inline Tensor histc(const Tensor& x, int64_t bins = 100, double min = 0, double max = 0) {
  return x.histc(bins, min, max);
}

struct SearchsortedOptions {
  bool out_int32 = false;
  bool right = false;  ///< the place after equal elements rather than before them
  Tensor sorter = {};  ///< the indices that sort the sequence, if it is not sorted itself
};

/// Where each value would go along the last dim of a sorted sequence.
RETAPE_API Tensor searchsorted(const Tensor& sorted_sequence, const Operand& values,
                               const SearchsortedOptions& options = {});

/// The options of bucketize.
struct BucketizeOptions {
  bool out_int32 = false;
  bool right = false;  ///< an element that equals a boundary goes to the bucket after it
};

/// The bucket of each element, where the rising `boundaries` separate the buckets.
RETAPE_API Tensor bucketize(const Operand& input, const Tensor& boundaries,
                            const BucketizeOptions& options = {});

/// The options of isin.
struct IsinOptions {
  bool assume_unique = false;  ///< accepted for ported code: repeats never change the result
  bool invert = false;
};

/// Whether each element equals one of `test_elements`.
RETAPE_API Tensor isin(const Operand& elements, const Operand& test_elements,
                       const IsinOptions& options = {});

}  // namespace retape
