#pragma once

#include <cstdint>

#include "retape/core/index.h"
#include "retape/core/tensor.h"

namespace retape {

inline Tensor index_select(const Tensor& x, int64_t dim, const Tensor& index) {
  return x.index_select(dim, index);
}
inline Tensor gather(const Tensor& x, int64_t dim, const Tensor& index) {
  return x.gather(dim, index);
}
inline Tensor nonzero(const Tensor& x) { return x.nonzero(); }

}  // namespace retape
