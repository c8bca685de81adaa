#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "retape/core/index.h"
#include "retape/core/tensor.h"

namespace retape {

inline Tensor index_put(const Tensor& x, const std::vector<Index>& indices, const Operand& values,
                        const IndexPutOptions& options = {}) {
  return x.index_put(indices, values, options);
}
inline Tensor index_select(const Tensor& x, int64_t dim, const Tensor& index) {
  return x.index_select(dim, index);
}
inline Tensor index_add(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source,
                        const AlphaOptions& options = {}) {
  return x.index_add(dim, index, source, options);
}
inline Tensor gather(const Tensor& x, int64_t dim, const Tensor& index) {
  return x.gather(dim, index);
}
inline Tensor take_along_dim(const Tensor& x, const Tensor& indices,
                             std::optional<int64_t> dim = {}) {
  return x.take_along_dim(indices, dim);
}
inline Tensor scatter(const Tensor& x, int64_t dim, const Tensor& index, const Operand& src,
                      const ScatterOptions& options = {}) {
  return x.scatter(dim, index, src, options);
}
inline Tensor scatter_add(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& src) {
  return x.scatter_add(dim, index, src);
}
inline Tensor masked_fill(const Tensor& x, const Tensor& mask, const Operand& value) {
  return x.masked_fill(mask, value);
}
inline Tensor masked_select(const Tensor& x, const Tensor& mask) { return x.masked_select(mask); }
inline Tensor nonzero(const Tensor& x) { return x.nonzero(); }

}  // namespace retape
