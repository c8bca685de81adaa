#pragma once

#include <cstdint>

#include "retape/core/tensor.h"

// Views need no rules. Samples and tangents are laid out as the tensors that they belong to, so
// that any view of those is the same strided view of these.

namespace retape::transforms {

/// A copy of `values` with these strides, which must not overlap.
Tensor copy_with_strides(const Tensor& values, const Strides& strides);

/// A tensor without gaps that shows all of the storage of `x`, and has the history of its root.
Tensor whole_of(const Tensor& x);

/// The view of `root` that has the dtype, shape and strides of `model`, and starts `shift` bytes
/// further on. With `of_samples`, it takes that view of each entry along dim 0. It gives a copy
/// if real numbers cannot be paired into complex ones where they lie.
Tensor view_like(const Tensor& root, const Tensor& model, int64_t shift, bool of_samples);

/// Throws unless a write to what view_like has given would reach `root`.
void check_is_view(const char* op, const Tensor& given, const Tensor& root);

/// Whether `x` is a view that was made under NoGrad, so that it has lost its root's history.
inline bool is_off_tape_view(const Tensor& x) {
  return x.impl().history.untracked && !x.requires_grad();
}

}  // namespace retape::transforms
