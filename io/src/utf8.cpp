#include "retape/io/detail/utf8.h"

#include <fmt/core.h>

#include "text.h"

namespace retape::detail {

std::string as_utf8(std::string_view text) {
  std::string shown;
  while (true) {
    const size_t valid = utf8_length(text);
    shown += text.substr(0, valid);
    if (valid == text.size()) return shown;
    shown += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[valid]));
    text.remove_prefix(valid + 1);
  }
}

}  // namespace retape::detail
