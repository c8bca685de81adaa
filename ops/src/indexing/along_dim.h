#pragma once

#include "indexing/selection.h"

// What the ops that read and those that write along one dim have in common.

namespace retape::detail {

/// To these ops a 0-d tensor is one element along one dim.
inline Tensor with_a_dim(const Tensor& x) { return x.dim() > 0 ? x : x.view(1); }

/// Checks an index that gives a position along `dim` for each of its elements.
inline void check_element_index(const char* op, const Tensor& base, int64_t dim,
                                const Tensor& index) {
  check_index_dtype(op, index);
  bool fits = index.dim() == base.dim();
  for (int64_t d = 0; fits && d < base.dim(); ++d) fits = d == dim || index.size(d) <= base.size(d);
  RETAPE_CHECK(fits, ShapeError,
               "{}: an index of shape {} must have the rank of shape {}, and exceed it in no dim "
               "but {}",
               op, index.shape(), base.shape(), dim);
}

/// Checks an index that lists whole slices along `dim`, and shapes it to broadcast to them.
inline Tensor slice_index(const char* op, const Tensor& base, int64_t dim, const Tensor& index) {
  check_index_dtype(op, index);
  RETAPE_CHECK(index.dim() <= 1, IndexError,
               "{}: the index must have at most one dim, got shape {}", op, index.shape());
  Shape spread = Shape::filled(base.dim() - dim, 1);
  spread[0] = -1;
  return index.view(spread);
}

}  // namespace retape::detail
