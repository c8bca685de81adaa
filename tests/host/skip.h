#pragma once

#include <cstdio>
#include <cstdlib>

namespace retape::testing {

// g++ defines a macro for the sanitizer, while clang answers a feature test.
#if defined(__SANITIZE_ADDRESS__)
inline constexpr bool has_address_sanitizer = true;
#elif defined(__has_feature)
inline constexpr bool has_address_sanitizer = __has_feature(address_sanitizer);
#else
inline constexpr bool has_address_sanitizer = false;
#endif

/// Ends the process with the status that ctest reports as "Skipped". That skips the whole ctest
/// entry, so cases that call this go in a file of their own, in which all have the same condition.
inline void skip_if(bool cannot_check, const char* reason) {
  if (!cannot_check) return;
  std::fprintf(stderr, "skipped: %s\n", reason);
  std::_Exit(77);
}

}  // namespace retape::testing
