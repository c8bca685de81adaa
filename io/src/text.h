#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace retape::detail {

struct Recoded {
  std::string text;
  bool whole;  ///< if not, `text` is what came before the fault
};

/// Converts between encodings, by iconv's names for them. Gives nothing for a name that it lacks.
std::optional<Recoded> recode(std::string_view bytes, const char* from, const char* to);

/// How many bytes at the front are valid UTF-8.
size_t utf8_length(std::string_view bytes);
inline bool is_utf8(std::string_view bytes) { return utf8_length(bytes) == bytes.size(); }

/// With A to Z alone changed, whatever the locale.
std::string lowercase(std::string_view text);

/// Two digits for each byte, and back; that gives nothing for any other text.
std::string to_hex(std::string_view bytes);
std::optional<std::string> from_hex(std::string_view digits);

/// A file's text as a message shows it: in quotes, on one line, and cut short if it is long.
std::string quote(std::string_view text);

}  // namespace retape::detail
