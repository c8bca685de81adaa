#pragma once

#include <optional>
#include <string_view>

namespace retape::detail::csv {

/// The cell's number, if it is one with that decimal mark. The other mark, a space or an apostrophe
/// may stand between thousands. True and false are 1 and 0.
std::optional<double> to_number(std::string_view cell, char decimal);

inline bool is_number(std::string_view cell) {
  return to_number(cell, '.') || to_number(cell, ',');
}

/// Empty, or a common word for that, such as NA.
bool is_missing(std::string_view cell);

}  // namespace retape::detail::csv
