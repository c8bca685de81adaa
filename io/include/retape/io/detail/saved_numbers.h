#pragma once

#include <cstdint>
#include <string_view>

#include "retape/io/state_dict.h"

// Plain numbers in a StateDict are 0-d CPU tensors.

namespace retape::detail {

Tensor as_saved(double number);
Tensor as_saved(int64_t number);
Tensor as_saved(bool flag);

/// These throw ValueError, opening with `owner`, if the entry is missing or is not such a number.
double saved_number(std::string_view owner, const StateDict& saved, std::string_view name);
int64_t saved_integer(std::string_view owner, const StateDict& saved, std::string_view name,
                      int64_t least = 0);

}  // namespace retape::detail
