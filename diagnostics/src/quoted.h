#pragma once

#include <string>
#include <string_view>

namespace retape::detail {

/// As a string literal of JSON or DOT. Control characters other than a line break become spaces.
inline std::string quoted(std::string_view text) {
  std::string literal = "\"";
  for (const char letter : text) {
    if (letter == '"' || letter == '\\' || letter == '\n') literal += '\\';
    const bool is_control = static_cast<unsigned char>(letter) < ' ';
    literal += !is_control ? letter : letter == '\n' ? 'n' : ' ';
  }
  return literal + '"';
}

}  // namespace retape::detail
