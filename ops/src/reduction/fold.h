#pragma once

#include <cstdint>

#include "retape/core/layout.h"
#include "retape/pointwise/all.h"

namespace retape::detail {

/// The dims that a reduction removes from a tensor of a given shape.
class Reduced {
 public:
  /// No dims means all of them.
  Reduced(const char* op, const Shape& shape, const Dims& dims, bool keepdim);

  /// How many elements go into each result.
  int64_t count() const { return count_; }

  /// Folds them with F, one of pointwise::Folds. If there are none, the result is left unset.
  template <class F>
  Tensor fold(const Tensor& x, DType dtype) const {
    return fold(pointwise::All::index_of<F>(), x, dtype);
  }

  /// A result or its gradient with the reduced dims back as ones, to broadcast against the input.
  Tensor unreduced(const Tensor& result) const;

 private:
  Tensor fold(int function, const Tensor& x, DType dtype) const;

  DimSet dims_;
  Shape with_ones_;
  Shape result_shape_;
  int64_t count_ = 1;
};

}  // namespace retape::detail
