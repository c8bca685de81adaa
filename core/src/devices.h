#pragma once

#include <cstddef>
#include <cstdint>

#include "retape/core/backend.h"

// What core knows of a device without asking its plugin.

namespace retape::detail {

/// Null if the plugin has not been used yet.
kernels::Backend* backend_if_loaded(DeviceType type);

/// The device's backend. Throws DeviceError if it has no such device.
kernels::Backend& backend_with(Device device);

/// Adds to the bytes that tensors hold on a device other than the CPU.
void count_allocated(Device device, int64_t bytes) noexcept;

}  // namespace retape::detail
