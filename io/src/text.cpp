#include "text.h"

#include <iconv.h>

#include <bit>
#include <cerrno>
#include <charconv>
#include <cstdint>
#include <memory>

#include "retape/core/format.h"

namespace retape::detail {
namespace {

constexpr size_t longest_quote = 120;

/// Of the first character, or 0 if it is not valid.
size_t character_length(std::string_view bytes) {
  const auto lead = static_cast<unsigned char>(bytes[0]);
  const size_t length = std::countl_one(lead);
  if (length == 0) return 1;
  if (length == 1 || length > 4 || length > bytes.size()) return 0;
  uint32_t code = lead & (0x7fU >> length);
  for (const unsigned char byte : bytes.substr(1, length - 1)) {
    if (byte >> 6U != 2) return 0;
    code = code << 6U | (byte & 0x3fU);
  }
  constexpr uint32_t least[] = {0x80, 0x800, 0x10000};
  const bool is_surrogate = code >= 0xd800 && code < 0xe000;
  return code >= least[length - 2] && code <= 0x10ffff && !is_surrogate ? length : 0;
}

}  // namespace

std::optional<Recoded> recode(std::string_view bytes, const char* from, const char* to) {
  const auto opened = iconv_open(to, from);
  if (reinterpret_cast<intptr_t>(opened) == -1) return std::nullopt;
  const std::unique_ptr<void, int (*)(iconv_t)> converter(opened, iconv_close);
  Recoded result{.text = {}, .whole = true};
  char* in = const_cast<char*>(bytes.data());
  for (size_t left = bytes.size(); left > 0 && result.whole;) {
    char piece[1 << 14];
    char* out = piece;
    size_t available = sizeof(piece);
    result.whole =
        iconv(converter.get(), &in, &left, &out, &available) != SIZE_MAX || errno == E2BIG;
    result.text.append(piece, out);
  }
  return result;
}

size_t utf8_length(std::string_view bytes) {
  size_t valid = 0;
  while (valid < bytes.size()) {
    const size_t length = character_length(bytes.substr(valid));
    if (length == 0) break;
    valid += length;
  }
  return valid;
}

std::string lowercase(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lower;
}

std::string to_hex(std::string_view bytes) {
  std::string digits;
  for (const unsigned char byte : bytes) digits += fmt::format("{:02x}", byte);
  return digits;
}

std::optional<std::string> from_hex(std::string_view digits) {
  std::string bytes;
  for (; digits.size() >= 2; digits.remove_prefix(2)) {
    uint8_t byte = 0;
    if (std::from_chars(digits.begin(), digits.begin() + 2, byte, 16).ptr != digits.begin() + 2)
      break;
    bytes += static_cast<char>(byte);
  }
  return digits.empty() ? std::optional(bytes) : std::nullopt;
}

std::string quote(std::string_view text) {
  std::string shown = "\"";
  while (!text.empty() && shown.size() <= longest_quote) {
    const auto lead = static_cast<unsigned char>(text[0]);
    const size_t length = lead < ' ' || lead == 0x7f ? 0 : character_length(text);
    shown += length > 0 ? std::string(text.substr(0, length)) : fmt::format("\\x{:02x}", lead);
    text.remove_prefix(length > 0 ? length : 1);
  }
  return shown + (text.empty() ? "\"" : "...\"");
}

}  // namespace retape::detail
