#pragma once

#include <cstdint>

#include "retape/core/element_reference.h"
#include "retape/core/storage.h"

namespace retape {

/// Unchecked access to a tensor's elements, which it keeps alive. A device kernel can take a copy.
template <class T, int Rank>
class Accessor {
  static_assert(Rank > 0, "read a 0-d tensor with item()");

 public:
  /// Holds a reference to `owner`, if there is one.
  RETAPE_HOST_DEVICE Accessor(T* data, const int64_t* sizes, const int64_t* strides,
                              detail::Storage* owner = nullptr) {
    show(data, sizes, strides, owner);
  }
  RETAPE_HOST_DEVICE Accessor(const Accessor& other)
      : Accessor(other.data_, other.sizes_, other.strides_, other.owner_) {}
  RETAPE_HOST_DEVICE Accessor& operator=(const Accessor& other) {
    if (this != &other) show(other.data_, other.sizes_, other.strides_, other.owner_);
    return *this;
  }
  RETAPE_HOST_DEVICE ~Accessor() { own(nullptr); }

  RETAPE_HOST_DEVICE int64_t size(int dim) const { return sizes_[dim]; }
  RETAPE_HOST_DEVICE int64_t stride(int dim) const { return strides_[dim]; }

  /// Returns an element, or an accessor with one dim less. If this accessor is an lvalue, the
  /// result borrows from it, as an iterator does, so that loops do no reference counting.
  RETAPE_HOST_DEVICE decltype(auto) operator[](int64_t index) const& { return at(index, nullptr); }
  RETAPE_HOST_DEVICE decltype(auto) operator[](int64_t index) const&& { return at(index, owner_); }

 private:
  RETAPE_HOST_DEVICE decltype(auto) at(int64_t index,
                                       [[maybe_unused]] detail::Storage* owner) const {
    if constexpr (Rank == 1) {
      return detail::reference_to(data_ + index * strides_[0]);
    } else {
      return Accessor<T, Rank - 1>(data_ + index * strides_[0], sizes_ + 1, strides_ + 1, owner);
    }
  }

  RETAPE_HOST_DEVICE void show(T* data, const int64_t* sizes, const int64_t* strides,
                               detail::Storage* owner) {
    data_ = data;
    for (int d = 0; d < Rank; ++d) {
      sizes_[d] = sizes[d];
      strides_[d] = strides[d];
    }
    own(owner);
  }

  // The count is in host memory, so a kernel's copies leave it alone.
  RETAPE_HOST_DEVICE void own([[maybe_unused]] detail::Storage* owner) {
#if !defined(__CUDA_ARCH__)
    if (owner) owner->retain();
    if (owner_ && owner_->release()) owner_->destroy();
    owner_ = owner;
#endif
  }

  T* data_;
  int64_t sizes_[Rank];
  int64_t strides_[Rank];
  detail::Storage* owner_ = nullptr;
};

}  // namespace retape
