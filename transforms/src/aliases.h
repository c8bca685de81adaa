#pragma once

#include "retape/core/tensor.h"

// Other handles on a tensor's elements, which keep its samples and its tangents.

namespace retape::transforms {

/// A view with a new alias_id, so that it can be given a tangent of its own.
Tensor distinct_alias(const Tensor& x);

/// As detach, but it drops only the history on the tape.
Tensor off_tape(const Tensor& x);

/// A handle that a backward pass can be asked for the gradient of. It follows from `x` on the tape
/// if `is_linked` and `x` requires grad, and is a new leaf otherwise.
Tensor tracked(const Tensor& x, bool is_linked);

}  // namespace retape::transforms
