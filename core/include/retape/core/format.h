#pragma once

// A copy of fmt that the program has included already, perhaps a bundled one, is the one to use.
#ifndef FMT_VERSION
#if defined(__NVCC__) && !defined(FMT_USE_CONSTEXPR)
#define FMT_USE_CONSTEXPR 1  // fmt 9 turns it off for nvcc, and then does not compile as C++20
#endif
#include <fmt/core.h>
#endif
#include <iosfwd>
#include <string>

namespace retape::detail {

// Built on fmt/core.h alone, since fmt/format.h would double a user's compile time.
struct ToStringFormatter {
  static constexpr auto parse(fmt::format_parse_context& context) { return context.begin(); }

  template <class T, class Context>
  auto format(const T& value, Context& context) const {
    return write(to_string(value), context);
  }

  template <class Context>
  static auto write(const std::string& text, Context& context) {
    // Not fmt::format_to: clang 18 and later cannot link it from an fmt 9 that g++ built.
    auto out = context.out();
    for (const char letter : text) *out++ = letter;
    return out;
  }
};

}  // namespace retape::detail

/// Lets fmt and streams print a retape type that has a to_string. Used at global scope.
#define RETAPE_PRINTABLE(Type)                                                        \
  template <>                                                                         \
  struct fmt::formatter<retape::Type> : retape::detail::ToStringFormatter {};         \
  namespace retape {                                                                  \
  template <class Traits>                                                             \
  std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& out, \
                                               const Type& value) {                   \
    return out << to_string(value);                                                   \
  }                                                                                   \
  }

// From version 11, fmt::format lives in fmt/format.h, which fmt/core.h need not include.
#if FMT_VERSION >= 110000 && !defined(FMT_FORMAT_H_)
#include <fmt/format.h>
#endif
