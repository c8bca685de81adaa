#pragma once

#include <array>

// Each file of ops ends with a function named register_..._ops, which adds them to the registry.
// The build finds those functions and lists them here.

namespace retape::detail {

#include "register_functions.inc"

}  // namespace retape::detail
