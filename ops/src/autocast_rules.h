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

/// For a loss, which autocast runs in float32: whether it must start again from widened operands.
inline bool autocast_widens(const Tensor& a, const Tensor& b) {
  const auto widens = [](const Tensor& x) { return x.element_size() == 2 && is_autocast(x); };
  return widens(a) || widens(b);
}

inline Tensor widened_loss(auto loss, const Tensor& a, const Tensor& b, const auto& options) {
  const auto widened = [](const Tensor& x) { return is_autocast(x) ? x.to(float32) : x; };
  return loss(widened(a), widened(b), options);
}

/// Likewise for an op that autocast runs in 16 bits.
inline bool autocast_narrows(const Tensor& x) {
  return is_autocast(x) && autocast_in_effect(x.device().type()) != x.dtype();
}

inline Tensor autocast_narrowed(const Tensor& x) {
  return is_autocast(x) ? x.to(autocast_in_effect(x.device().type()).value_or(x.dtype())) : x;
}

}  // namespace retape::detail
