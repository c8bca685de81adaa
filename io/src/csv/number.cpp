#include "csv/number.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <string>

#include "text.h"

namespace retape::detail::csv {
namespace {

bool is_word(std::string_view cell, std::string_view word) {
  return cell.size() == word.size() && lowercase(cell) == word;
}

bool accept(std::string_view& rest, std::string_view token) {
  if (!rest.starts_with(token)) return false;
  rest.remove_prefix(token.size());
  return true;
}

std::string_view take_digits(std::string_view& rest) {
  const std::string_view digits(
      rest.begin(), std::ranges::find_if(rest, [](char c) { return c < '0' || c > '9'; }));
  rest.remove_prefix(digits.size());
  return digits;
}

/// The digits before the decimal mark, or nothing if they are in groups that are not thousands.
std::optional<std::string> take_whole_part(std::string_view& rest, char decimal) {
  std::string digits(take_digits(rest));
  if (rest.empty() || digits.empty() || digits.size() > 3 || digits[0] == '0') return digits;
  for (const std::string_view separator :
       {decimal == '.' ? "," : ".", " ", "\u00a0", "\u202f", "'", "\u2019"}) {
    if (!rest.starts_with(separator)) continue;
    while (accept(rest, separator)) {
      const std::string_view group = take_digits(rest);
      if (group.size() != 3) return std::nullopt;
      digits += group;
    }
    // No one groups the thousands before an exponent.
    if (rest.find_first_of("eE") != std::string_view::npos) return std::nullopt;
    break;
  }
  return digits;
}

}  // namespace

std::optional<double> to_number(std::string_view cell, char decimal) {
  if (is_word(cell, "true")) return 1;
  if (is_word(cell, "false")) return 0;
  const bool negative = accept(cell, "-") || accept(cell, "\u2212");  // the Unicode minus
  if (!negative) accept(cell, "+");
  std::optional<std::string> plain = take_whole_part(cell, decimal);
  if (!plain || cell.starts_with('-') || (decimal != '.' && cell.starts_with('.'))) {
    return std::nullopt;
  }
  if (accept(cell, {&decimal, 1})) *plain += '.';
  *plain += cell;

  double value = 0;
  const char* last = plain->data() + plain->size();
  const auto [end, error] = std::from_chars(plain->data(), last, value);
  if (error != std::errc() || end != last || std::isnan(value)) return std::nullopt;
  return negative ? -value : value;
}

bool is_missing(std::string_view cell) {
  constexpr std::string_view words[] = {"", "na", "n/a", "#n/a", "nan", "null", "?"};
  return std::ranges::any_of(words, [&](auto word) { return is_word(cell, word); });
}

}  // namespace retape::detail::csv
