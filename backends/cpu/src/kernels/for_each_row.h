#pragma once

#include <cstdint>

#include "kernels/walk.h"
#include "retape/core/tensor.h"
#include "retape/core/threads.h"

namespace retape::cpu_backend {

/// The work for one element of a softmax or a cross-entropy, counted in additions.
inline constexpr int64_t exp_cost = 4;

/// Calls `body(row, start)` with the number and the first element of each row along the last dim
/// of a contiguous tensor. `cost` is an element's work, counted in additions.
template <class Body>
void for_each_row(const Tensor& rows, int64_t cost, const Body& body) {
  const int64_t length = rows.shape().back();
  parallel_for(rows.numel() / length, grain_for(cost * length), [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) body(row, row * length);
  });
}

}  // namespace retape::cpu_backend
