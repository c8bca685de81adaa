#pragma once

#include <cstdlib>

// The folders' cases run several times. A long one can leave out the runs that would show nothing
// new.

namespace retape::testing {

// g++ defines a macro for the sanitizer, while clang answers a feature test.
#if defined(__SANITIZE_ADDRESS__)
inline constexpr bool has_address_sanitizer = true;
#elif defined(__has_feature)
inline constexpr bool has_address_sanitizer = __has_feature(address_sanitizer);
#else
inline constexpr bool has_address_sanitizer = false;
#endif

/// Whether the default device is not the CPU, so that a case about the host would only repeat
/// itself.
inline bool is_on_other_device() { return std::getenv("RETAPE_TEST_DEVICE") != nullptr; }

}  // namespace retape::testing
