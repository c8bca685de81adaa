#pragma once

#include "elements.h"

namespace retape::gpu {

inline constexpr Int64 highest_key = 0x7fffffffffffffffLL;

/// An integer that orders as the element does, with the two zeros equal and NaN on top.
template <int DType>
Int64 sort_key(Element<DType> element) {
  if constexpr (is_float<Computed<DType>>) {
    const auto number = convert<double>(element);
    const auto magnitude = from_bits<Int64>(::fabs(number));
    if (::isnan(number)) return highest_key;
    return number < 0 ? -magnitude : magnitude;
  } else {
    return convert<Int64>(element);
  }
}

}  // namespace retape::gpu
