#pragma once

#include <optional>

#include "retape/core/tensor.h"

// What a checkpoint needs to run a function again under the same autocast.

namespace retape::detail {

inline constexpr DeviceType autocast_device_types[] = {DeviceType::cpu, DeviceType::cuda,
                                                       DeviceType::external};

/// The dtype that products called here would be cast to. Inside an op there is none.
std::optional<DType> autocast_in_effect(DeviceType type);

}  // namespace retape::detail
