#pragma once

#include <cstdint>

#include "retape/core/api.h"
#include "retape/core/tensor_list.h"
#include "retape/pointwise/all.h"

// A kernel calls no ops, since those would reach the tape, the version counters and interceptors
// from below. It prepares its operands with these functions, which go straight to other kernels and
// check nothing. All their tensors are on one device, and dims count from the front.

namespace retape::kernels::direct {

/// Element `index` along `dim`, without that dim.
RETAPE_API Tensor select(const Tensor& x, int64_t dim, int64_t index);

/// The elements from `start` along `dim`, and at most `length` of them.
RETAPE_API Tensor narrow(const Tensor& x, int64_t dim, int64_t start, int64_t length);

/// A contiguous tensor in another shape.
RETAPE_API Tensor view(const Tensor& x, const Shape& shape);

/// The last two dims swapped.
RETAPE_API Tensor transposed(const Tensor& x);

/// `x` broadcast to `shape`.
RETAPE_API Tensor expand(const Tensor& x, const Shape& shape);

/// Writes `source`, broadcast and cast, to `target`, and returns that.
RETAPE_API Tensor copy(const Tensor& target, const Tensor& source);

/// Writes a number to every element of `target`, and returns that.
RETAPE_API Tensor fill(const Tensor& target, const Scalar& value);

/// `x` itself if it is absent or has the dtype, and otherwise a copy in the same order of dims.
RETAPE_API Tensor converted(const Tensor& x, DType dtype);

/// `x` itself if it is contiguous, and otherwise a copy that is.
RETAPE_API Tensor contiguous(const Tensor& x);

/// The contiguous sums over `dims`, which stay with size 1. `x` is not empty.
RETAPE_API Tensor sum(const Tensor& x, const Dims& dims);

/// Writes the function at an index of pointwise::All to `result`, and returns that.
RETAPE_API Tensor map(int function, const Tensor& result, Inputs operands);

/// Likewise for a function by its type, as in `map<pointwise::Add>(total, total, part)`.
template <class F, class... Operands>
Tensor map(const Tensor& result, const Operands&... operands) {
  return map(pointwise::All::index_of<F>(), result, InputList(operands...));
}

}  // namespace retape::kernels::direct
