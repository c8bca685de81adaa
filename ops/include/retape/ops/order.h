#pragma once

#include <cstdint>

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

struct SearchsortedOptions {
  bool out_int32 = false;
  bool right = false;  ///< the place after equal elements rather than before them
  Tensor sorter = {};  ///< the indices that sort the sequence, if it is not sorted itself
};

/// Where each value would go along the last dim of a sorted sequence.
RETAPE_API Tensor searchsorted(const Tensor& sorted_sequence, const Operand& values,
                               const SearchsortedOptions& options = {});

}  // namespace retape
