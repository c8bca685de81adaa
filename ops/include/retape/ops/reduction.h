#pragma once

#include <cstdint>
#include <optional>

#include "retape/core/tensor.h"

// Ops that work along dims. Where a list of dims is empty, it means all of them.

namespace retape {

inline Tensor sum(const Tensor& x, const Dims& dims = {}, const ReduceOptions& options = {}) {
  return x.sum(dims, options);
}
inline Tensor mean(const Tensor& x, const Dims& dims = {}, const ReduceOptions& options = {}) {
  return x.mean(dims, options);
}
inline ValuesAndIndices max(const Tensor& x, int64_t dim, const KeepdimOptions& options = {}) {
  return x.max(dim, options);
}
inline ValuesAndIndices min(const Tensor& x, int64_t dim, const KeepdimOptions& options = {}) {
  return x.min(dim, options);
}
inline Tensor argmax(const Tensor& x, std::optional<int64_t> dim = {},
                     const KeepdimOptions& options = {}) {
  return x.argmax(dim, options);
}
inline Tensor argmin(const Tensor& x, std::optional<int64_t> dim = {},
                     const KeepdimOptions& options = {}) {
  return x.argmin(dim, options);
}
inline Tensor softmax(const Tensor& x, int64_t dim) { return x.softmax(dim); }
inline Tensor log_softmax(const Tensor& x, int64_t dim) { return x.log_softmax(dim); }
inline Tensor argsort(const Tensor& x, int64_t dim = -1, const SortOptions& options = {}) {
  return x.argsort(dim, options);
}

}  // namespace retape
