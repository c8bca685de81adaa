#pragma once

#include <cstdint>
#include <map>
#include <string_view>
#include <vector>

#include "retape/core/tensor.h"

namespace retape::detail {

/// One for each dim: its letter, or for a dim under an ellipsis its place from the end, from -1.
using Labels = std::vector<int>;

/// An equation of einsum, checked against its operands.
struct Equation {
  Equation(std::string_view text, const std::vector<Tensor>& operands);

  std::vector<Labels> inputs;
  Labels output;
  std::map<int, int64_t> sizes;  ///< of each label, once broadcast
};

}  // namespace retape::detail
