#pragma once

#include <cstdint>

#include "retape/core/layout.h"
#include "retape/core/make.h"
#include "retape/core/tensor.h"

// For ops on tensors of (batch, channels, spatial dims).

namespace retape::detail {

/// The format that a result inherits from `x`.
inline MemoryFormat format_of(const Tensor& x) {
  return prefers_channels_last(x) ? MemoryFormat::channels_last : MemoryFormat::contiguous;
}

/// An empty tensor, contiguous or channels_last.
inline Tensor make_in(MemoryFormat format, const Shape& shape, DType dtype, Device device) {
  const bool is_last = format == MemoryFormat::channels_last;
  return make_strided(shape, is_last ? channels_last_strides(shape) : contiguous_strides(shape),
                      dtype, device);
}

/// Whether `x` is one sample with `rank` dims, none of them empty, or a batch of any number.
inline bool has_samples_of(const Tensor& x, int64_t rank) {
  if (x.dim() != rank && x.dim() != rank + 1) return false;
  for (int64_t d = 1; d <= rank; ++d) {
    if (x.size(-d) == 0) return false;
  }
  return true;
}

/// Passes `x` through `resize(tensor, dim, place)` for each of its last `count` dims, of which the
/// very last has place 0. Where `resize` makes contiguous tensors, the result has the format of
/// `x`.
template <class Resize>
Tensor resize_last_dims(const Tensor& x, int64_t count, const Resize& resize) {
  const bool channels_last = count <= 2 && prefers_channels_last(x);
  Tensor result = channels_last ? x.movedim(1, 3) : x;
  const int64_t last = x.dim() - (channels_last ? 2 : 1);
  for (int64_t place = 0; place < count; ++place) result = resize(result, last - place, place);
  return channels_last ? result.movedim(3, 1) : result;
}

}  // namespace retape::detail
