#pragma once

#include <cstdint>

#include "retape/core/api.h"
#include "retape/core/tensor.h"

// Tensors without history or contents, for ops and kernels to fill.

namespace retape::detail {

RETAPE_API Tensor make_empty(const Shape& shape, DType dtype, Device device);
RETAPE_API Tensor make_strided(const Shape& shape, const Strides& strides, DType dtype,
                               Device device);

/// With the shape, strides and device of `dense`, which must have no gaps.
RETAPE_API Tensor make_like(const Tensor& dense, DType dtype);

/// Shows `storage` in a layout that the caller has checked to lie inside it.
RETAPE_API Tensor make_over(Ref<Storage> storage, DType dtype, const Shape& shape,
                            const Strides& strides, int64_t offset);

/// Shows the start of `storage` in row-major order. The shape must be valid, and fit in it.
Tensor make_row_major(Ref<Storage> storage, DType dtype, const Shape& shape);

/// Another handle on the same elements.
RETAPE_API Tensor alias(const Tensor& source);

inline Tensor alias(const Tensor& source, const Shape& shape, const Strides& strides,
                    int64_t offset) {
  return make_over(source.impl().storage, source.dtype(), shape, strides, offset);
}

/// Whether nothing but this handle can see the elements, so that its holder may reuse them.
RETAPE_API bool is_unshared(const Tensor& tensor);

}  // namespace retape::detail
