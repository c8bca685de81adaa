#pragma once

#include "support/check.h"

namespace retape {

inline constexpr testing::Tolerance tight = {1e-12, 1e-12};

inline Tensor f64(const Nested& numbers) { return tensor(numbers, {.dtype = float64}); }

}  // namespace retape
