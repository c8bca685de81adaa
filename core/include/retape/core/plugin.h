#pragma once

#include <string_view>

#include "retape/core/function_ref.h"

// Not exported: for use inside libretape only.

namespace retape::detail {

/// Loads libretape_<name>.so for good, and returns what `enter` makes of its function `entry`. Null
/// from `enter` means that the plugin refused `version`. Throws DeviceError.
void* open_plugin(std::string_view name, const char* entry, int version,
                  FunctionRef<void*(void* function)> enter);

}  // namespace retape::detail
