#pragma once

#include "support/check.h"

namespace retape::testing {

/// How a tensor lies in memory.
struct Placement {
  enum Order : uint8_t { row_major, last_two_swapped, channels_last };

  const char* name;
  Order order = row_major;
  int64_t step = 1;    ///< between neighbours in the innermost dim
  int64_t margin = 0;  ///< unused elements after each run of a dim
  int64_t offset = 0;
};

/// A copy on the card. NaN lies all round it, and shows in the result of a call that strays.
inline Tensor on_card(const Tensor& x, const Placement& placement) {
  const int64_t rank = x.dim();
  Dims inner_first;
  for (int64_t dim = rank - 1; dim >= 0; --dim) inner_first.push_back(dim);
  if (rank > 1 && placement.order == Placement::last_two_swapped) {
    std::swap(inner_first[0], inner_first[1]);
  } else if (rank > 1 && placement.order == Placement::channels_last) {
    inner_first.erase(rank - 2);
    inner_first.insert(0, 1);
  }
  Strides strides = x.shape();
  int64_t stride = placement.step;
  for (const int64_t dim : inner_first) {
    strides[dim] = stride;
    stride = stride * x.size(dim) + placement.margin;
  }
  const auto view = [&](const Tensor& memory) {
    return memory.as_strided(x.shape(), strides, placement.offset);
  };
  const Tensor memory = full(placement.offset + stride, nan, {.dtype = x.dtype()});
  view(memory).copy_(x);
  return view(memory.cuda());
}

}  // namespace retape::testing
