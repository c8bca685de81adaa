#pragma once

#include <optional>

#include "retape/core/tensor.h"

// What ops that are composed of others need to know of autocast.

namespace retape::detail {

inline constexpr DeviceType autocast_device_types[] = {DeviceType::cpu, DeviceType::cuda,
                                                       DeviceType::external};

/// The dtype that products called here would be cast to. Inside an op there is none.
std::optional<DType> autocast_in_effect(DeviceType type);

/// Whether autocast will choose this tensor's dtype, so that it need not match other operands'.
inline bool is_autocast(const Tensor& x) {
  return x.defined() && x.is_floating_point() && x.dtype() != float64 &&
         autocast_in_effect(x.device().type());
}

/// For an op that autocast runs in float32.
inline Tensor autocast_widened(const Tensor& x) { return is_autocast(x) ? x.to(float32) : x; }

/// For an op that autocast runs in 16 bits.
inline Tensor autocast_narrowed(const Tensor& x) {
  return is_autocast(x) ? x.to(autocast_in_effect(x.device().type()).value_or(x.dtype())) : x;
}

}  // namespace retape::detail
