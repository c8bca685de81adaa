#pragma once

#include <cstdint>

#if defined(__CUDACC__)
#define RETAPE_HOST_DEVICE __host__ __device__
#else
#define RETAPE_HOST_DEVICE
#endif

namespace retape {

/// Unchecked access to a tensor's elements. It is plain data, so a device kernel can take a copy.
template <class T, int Rank>
class Accessor {
  static_assert(Rank > 0, "read a 0-d tensor with item()");

 public:
  RETAPE_HOST_DEVICE Accessor(T* data, const int64_t* sizes, const int64_t* strides) : data_(data) {
    for (int d = 0; d < Rank; ++d) {
      sizes_[d] = sizes[d];
      strides_[d] = strides[d];
    }
  }

  RETAPE_HOST_DEVICE int64_t size(int dim) const { return sizes_[dim]; }
  RETAPE_HOST_DEVICE int64_t stride(int dim) const { return strides_[dim]; }

  /// An element, or an accessor with one dim less.
  RETAPE_HOST_DEVICE decltype(auto) operator[](int64_t index) const {
    if constexpr (Rank == 1) {
      return data_[index * strides_[0]];
    } else {
      return Accessor<T, Rank - 1>(data_ + index * strides_[0], sizes_ + 1, strides_ + 1);
    }
  }

 private:
  T* data_;
  int64_t sizes_[Rank];
  int64_t strides_[Rank];
};

}  // namespace retape
