#pragma once

#include <string_view>

#include "retape/core/function_ref.h"

// Not exported: for use inside libretape only.

namespace retape::detail {

/// Loads libretape_<name>.so permanently, looks up its function `entry`, and returns the result of
/// `enter` on that function. `enter` returns null if the plugin refuses `version`. Throws
/// DeviceError.
void* open_plugin(std::string_view name, const char* entry, int version,
                  FunctionRef<void*(void* function)> enter);

}  // namespace retape::detail
