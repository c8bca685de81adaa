#pragma once

#include "retape/ops/autocast.h"

// What a checkpoint needs to run a function again under the same autocast.

namespace retape::detail {

inline constexpr DeviceType autocast_device_types[] = {DeviceType::cpu, DeviceType::cuda,
                                                       DeviceType::external};

}  // namespace retape::detail
