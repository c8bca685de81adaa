#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "retape/core/api.h"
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

/// Like scatter, but combines the values that meet at one position.
inline Tensor scatter_reduce(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& src,
                             Reduce reduce, const IncludeSelfOptions& options = {}) {
  return x.scatter_reduce(dim, index, src, reduce, options);
}
/// Combines each slice of `source` into the slice that its index names.
inline Tensor index_reduce(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source,
                           Reduce reduce, const IncludeSelfOptions& options = {}) {
  return x.index_reduce(dim, index, source, reduce, options);
}
/// Sets the slices that `index` names to one value.
inline Tensor index_fill(const Tensor& x, int64_t dim, const Tensor& index, const Operand& value) {
  return x.index_fill(dim, index, value);
}
/// Replaces the slices that `index` names by those of `source`.
inline Tensor index_copy(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source) {
  return x.index_copy(dim, index, source);
}
/// Replaces the elements where `mask` is true by the first elements of `source`, in order.
inline Tensor masked_scatter(const Tensor& x, const Tensor& mask, const Tensor& source) {
  return x.masked_scatter(mask, source);
}
/// The elements at positions in the flattened tensor.
inline Tensor take(const Tensor& x, const Tensor& index) { return x.take(index); }
/// A copy in which `src` replaces what select would show.
inline Tensor select_scatter(const Tensor& x, const Tensor& src, int64_t dim, int64_t index) {
  return x.select_scatter(src, dim, index);
}
/// A copy in which `src` replaces what slice would show.
inline Tensor slice_scatter(const Tensor& x, const Tensor& src, int64_t dim = 0,
                            std::optional<int64_t> start = {}, std::optional<int64_t> end = {},
                            int64_t step = 1) {
  return x.slice_scatter(src, dim, start, end, step);
}
/// A copy in which `src` replaces what diagonal would show.
inline Tensor diagonal_scatter(const Tensor& x, const Tensor& src, int64_t offset = 0,
                               int64_t dim1 = 0, int64_t dim2 = 1) {
  return x.diagonal_scatter(src, offset, dim1, dim2);
}

/// The coordinates in `shape` of positions in row-major order, as one tensor for each dim.
RETAPE_API std::vector<Tensor> unravel_index(const Tensor& indices, const Shape& shape);

}  // namespace retape
