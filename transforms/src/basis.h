#pragma once

#include <cstdint>
#include <optional>

#include "retape/func/detail/flat.h"

namespace retape::transforms {

/// Calls `function(index)` under vmap for each 0-d index below `count`, and stacks what it returns.
detail::Tensors for_each_index(int64_t count, Device device,
                               FunctionRef<detail::Tensors(const Tensor&)> function,
                               const func::JacobianOptions& options);

/// Zeros like `model`, with a one at the position `index - first` if it has one.
Tensor unit_vector(const Tensor& model, const Tensor& index, int64_t first = 0);

/// Runs `pull(seed)` for each unit vector like `output`, all in one call, and gives a block of the
/// Jacobian for each tensor that it returns.
detail::Tensors jacobian_rows(const Tensor& output,
                              FunctionRef<detail::Tensors(const Tensor&)> pull,
                              std::optional<int64_t> chunk_size);

/// The sizes of `a`, and then those of `b` from `first` on.
Shape joined_shape(const Shape& a, const Shape& b, int64_t first = 0);

/// Throws unless all are real floating-point tensors. `kind` says what they are to `op`.
void check_real(const char* op, const char* kind, const detail::Tensors& tensors);

}  // namespace retape::transforms
