#pragma once

#include <cstdint>
#include <optional>

#include "retape/core/tensor.h"

// Views, and copies that rearrange elements.

namespace retape {

inline Tensor clone(const Tensor& x, MemoryFormat format = MemoryFormat::preserve) {
  return x.clone(format);
}
inline Tensor contiguous(const Tensor& x, MemoryFormat format = MemoryFormat::contiguous) {
  return x.contiguous(format);
}
inline Tensor view(const Tensor& x, const Shape& shape) { return x.view(shape); }
inline Tensor reshape(const Tensor& x, const Shape& shape) { return x.reshape(shape); }
inline Tensor flatten(const Tensor& x, int64_t start_dim = 0, int64_t end_dim = -1) {
  return x.flatten(start_dim, end_dim);
}
inline Tensor squeeze(const Tensor& x) { return x.squeeze(); }
inline Tensor squeeze(const Tensor& x, const Dims& dims) { return x.squeeze(dims); }
inline Tensor unsqueeze(const Tensor& x, int64_t dim) { return x.unsqueeze(dim); }
inline Tensor permute(const Tensor& x, const Dims& dims) { return x.permute(dims); }
inline Tensor transpose(const Tensor& x, int64_t dim0, int64_t dim1) {
  return x.transpose(dim0, dim1);
}
inline Tensor t(const Tensor& x) { return x.t(); }
inline Tensor expand(const Tensor& x, const Shape& shape) { return x.expand(shape); }
inline Tensor select(const Tensor& x, int64_t dim, int64_t index) { return x.select(dim, index); }
inline Tensor as_strided(const Tensor& x, const Shape& size, const Strides& stride,
                         std::optional<int64_t> storage_offset = {}) {
  return x.as_strided(size, stride, storage_offset);
}
inline Tensor view_as_real(const Tensor& x) { return x.view_as_real(); }
inline Tensor view_as_complex(const Tensor& x) { return x.view_as_complex(); }

}  // namespace retape
