#pragma once

#include <cstdint>

// The program takes the place of some functions that the CPU plugin calls, to see what it does.
// Generated code escapes AddressSanitizer, so detail::allocate gives blocks that are full of NaN
// and end at a page that faults.

namespace retape::testing {

/// The passes that oneDNN has run since the last call, as a set of these.
enum Direction : uint8_t { forward_pass = 1, input_pass = 2, weight_pass = 4, all_passes = 7 };
unsigned take_onednn_passes();

}  // namespace retape::testing
