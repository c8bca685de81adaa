#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "retape/core/tensor.h"

// Reductions and scans. Where a list of dims is empty, it means all of them.

namespace retape {

inline Tensor sum(const Tensor& x, const Dims& dims = {}, const ReduceOptions& options = {}) {
  return x.sum(dims, options);
}
inline Tensor mean(const Tensor& x, const Dims& dims = {}, const ReduceOptions& options = {}) {
  return x.mean(dims, options);
}
inline Tensor prod(const Tensor& x, const Dims& dims = {}, const ReduceOptions& options = {}) {
  return x.prod(dims, options);
}
inline Tensor max(const Tensor& x) { return x.max(); }
inline Tensor min(const Tensor& x) { return x.min(); }
inline ValuesAndIndices max(const Tensor& x, int64_t dim, const KeepdimOptions& options = {}) {
  return x.max(dim, options);
}
inline ValuesAndIndices min(const Tensor& x, int64_t dim, const KeepdimOptions& options = {}) {
  return x.min(dim, options);
}
inline Tensor max(const Tensor& x, const Tensor& other) { return x.max(other); }
inline Tensor min(const Tensor& x, const Tensor& other) { return x.min(other); }
inline Tensor amax(const Tensor& x, const Dims& dims = {}, const KeepdimOptions& options = {}) {
  return x.amax(dims, options);
}
inline Tensor amin(const Tensor& x, const Dims& dims = {}, const KeepdimOptions& options = {}) {
  return x.amin(dims, options);
}
inline Tensor argmax(const Tensor& x, std::optional<int64_t> dim = {},
                     const KeepdimOptions& options = {}) {
  return x.argmax(dim, options);
}
inline Tensor argmin(const Tensor& x, std::optional<int64_t> dim = {},
                     const KeepdimOptions& options = {}) {
  return x.argmin(dim, options);
}
inline Tensor var(const Tensor& x, const Dims& dims = {}, const VarianceOptions& options = {}) {
  return x.var(dims, options);
}
inline Tensor std(const Tensor& x, const Dims& dims = {}, const VarianceOptions& options = {}) {
  return x.std(dims, options);
}
inline Tensor norm(const Tensor& x, double p = 2, const Dims& dims = {},
                   const ReduceOptions& options = {}) {
  return x.norm(p, dims, options);
}
inline Tensor norm(const Tensor& x, std::string_view p, const Dims& dims = {},
                   const ReduceOptions& options = {}) {
  return x.norm(p, dims, options);
}
inline Tensor logsumexp(const Tensor& x, const Dims& dims, const KeepdimOptions& options = {}) {
  return x.logsumexp(dims, options);
}
inline Tensor all(const Tensor& x) { return x.all(); }
inline Tensor any(const Tensor& x) { return x.any(); }
inline Tensor all(const Tensor& x, const Dims& dims, const KeepdimOptions& options = {}) {
  return x.all(dims, options);
}
inline Tensor any(const Tensor& x, const Dims& dims, const KeepdimOptions& options = {}) {
  return x.any(dims, options);
}
inline Tensor count_nonzero(const Tensor& x, const Dims& dims = {}) {
  return x.count_nonzero(dims);
}
inline Tensor median(const Tensor& x) { return x.median(); }
inline ValuesAndIndices median(const Tensor& x, int64_t dim, const KeepdimOptions& options = {}) {
  return x.median(dim, options);
}
inline Tensor cumsum(const Tensor& x, int64_t dim, const DTypeOptions& options = {}) {
  return x.cumsum(dim, options);
}
inline Tensor cumprod(const Tensor& x, int64_t dim, const DTypeOptions& options = {}) {
  return x.cumprod(dim, options);
}
inline Tensor softmax(const Tensor& x, int64_t dim, const DTypeOptions& options = {}) {
  return x.softmax(dim, options);
}
inline Tensor log_softmax(const Tensor& x, int64_t dim, const DTypeOptions& options = {}) {
  return x.log_softmax(dim, options);
}
/// The sum of the elements that are not NaN.
inline Tensor nansum(const Tensor& x, const Dims& dims = {}, const ReduceOptions& options = {}) {
  return x.nansum(dims, options);
}
/// The mean of the elements that are not NaN.
inline Tensor nanmean(const Tensor& x, const Dims& dims = {}, const ReduceOptions& options = {}) {
  return x.nanmean(dims, options);
}
/// Both amin and amax.
inline MinAndMax aminmax(const Tensor& x, std::optional<int64_t> dim = {},
                         const KeepdimOptions& options = {}) {
  return x.aminmax(dim, options);
}
/// The largest element so far, and the last position that holds it.
inline ValuesAndIndices cummax(const Tensor& x, int64_t dim) { return x.cummax(dim); }
/// The smallest element so far, and the last position that holds it.
inline ValuesAndIndices cummin(const Tensor& x, int64_t dim) { return x.cummin(dim); }
/// log(cumsum(exp(x))), without overflow.
inline Tensor logcumsumexp(const Tensor& x, int64_t dim) { return x.logcumsumexp(dim); }
/// The p-norm of the difference.
inline Tensor dist(const Tensor& x, const Tensor& other, double p = 2) { return x.dist(other, p); }

}  // namespace retape
