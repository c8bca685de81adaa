#include "overlap.h"

#include <algorithm>
#include <cstdint>
#include <vector>

#include "retape/core/layout.h"

namespace retape::detail {
namespace {

// Addresses are compared, not storages, since two from_blob calls may borrow the same memory.
uintptr_t start_of(const Tensor& tensor) {
  return reinterpret_cast<uintptr_t>(tensor.impl().data());
}

uintptr_t end_of(const Tensor& tensor) {
  const int64_t elements =
      tensor.is_contiguous() ? tensor.numel() : extent(tensor.shape(), tensor.stride());
  return start_of(tensor) + elements * tensor.element_size();
}

}  // namespace

bool spans_overlap(const Tensor& a, const Tensor& b) {
  return a.device() == b.device() && a.numel() > 0 && b.numel() > 0 && start_of(a) < end_of(b) &&
         start_of(b) < end_of(a);
}

bool overlaps_itself(const Shape& shape, const Strides& strides) {
  if (!may_overlap_itself(shape, strides)) return false;
  if (checked_numel("overlap", shape) > extent(shape, strides)) return true;
  // What is left are dims that interleave, with or without overlapping. That is rare enough to
  // decide by listing every element's offset.
  std::vector<int64_t> cells = {0};
  for (int64_t d = 0; d < shape.size(); ++d) {
    const int64_t count = std::ssize(cells);
    for (int64_t i = 0; i < count * (shape[d] - 1); ++i) cells.push_back(cells[i] + strides[d]);
  }
  std::ranges::sort(cells);
  return std::ranges::adjacent_find(cells) != cells.end();
}

bool must_copy_before_write(std::string_view op, const Tensor& target, const Tensor& source) {
  if (!spans_overlap(target, source)) return false;
  if (target.impl().data() == source.impl().data() && target.dtype() == source.dtype() &&
      target.numel() == source.numel()) {
    const Tensor aligned = source.expand(target.shape());
    if (same_strides(target.shape(), target.stride(), aligned.stride())) return false;
  }
  RETAPE_CHECK(!is_dense(target) || !is_dense(source), ValueError,
               "{}_: an operand overlaps part of the tensor being written; clone it first", op);
  return true;
}

}  // namespace retape::detail
