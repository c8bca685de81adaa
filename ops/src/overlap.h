#pragma once

#include <string_view>

#include "retape/core/tensor.h"

namespace retape::detail {

/// Whether the spans of memory that two tensors reach have a byte in common.
bool spans_overlap(const Tensor& a, const Tensor& b);

/// Whether two elements of a layout share a cell.
bool overlaps_itself(const Shape& shape, const Strides& strides);

/// For an op that writes each element of `target` from the matching element of `source`: whether
/// it must read from a copy. Where the two certainly overlap in part it throws, as PyTorch does.
bool must_copy_before_write(std::string_view op, const Tensor& target, const Tensor& source);

}  // namespace retape::detail
