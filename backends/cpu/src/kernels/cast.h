#pragma once

#include <cstddef>
#include <cstdint>

#include "retape/core/dtype.h"

namespace retape::cpu_backend {

/// Moves `count` elements, with strides in bytes.
using CastLoop = void (*)(std::byte* out, int64_t out_stride, const std::byte* in,
                          int64_t in_stride, int64_t count);

CastLoop cast_loop(DType to, DType from);

/// Stands for any element of its size, where elements are only moved.
template <size_t Size>
struct Bytes {
  std::byte bytes[Size];
};

/// Calls `body.operator()<Bytes<size>>()` with the size of the dtype's elements.
template <class Body>
decltype(auto) switch_size(DType dtype, const Body& body) {
  switch (element_size(dtype)) {
    case 1: return body.template operator()<Bytes<1>>();
    case 2: return body.template operator()<Bytes<2>>();
    case 4: return body.template operator()<Bytes<4>>();
    case 8: return body.template operator()<Bytes<8>>();
    default: return body.template operator()<Bytes<16>>();
  }
}

}  // namespace retape::cpu_backend
