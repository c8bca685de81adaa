#include "csv/records.h"

#include <algorithm>

namespace retape::detail::csv {
namespace {

constexpr std::string_view spaces[] = {" ", "\t", "\u00a0"};

std::string_view trimmed(std::string_view text) {
  for (size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view space : spaces) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

}  // namespace

int64_t count_line_breaks(std::string_view text) {
  int64_t count = 0;
  for (char previous = 0; const char c : text) {
    count += c == '\r' || (c == '\n' && previous != '\r') ? 1 : 0;
    previous = c;
  }
  return count;
}

size_t Record::width() const {
  size_t count = cells.size();
  while (count > 0 && cells[count - 1].empty()) --count;
  return count;
}

Records Records::with_delimiter(char delimiter) const {
  Records other = *this;
  other.delimiter_ = delimiter;
  return other;
}

bool Records::next(Record& record) {
  for (record.follows_blank = false; !rest_.empty(); record.follows_blank = true) {
    // This is how a table of one column tells a missing value from a blank line.
    const bool is_quoted = rest_.starts_with("\"\"");
    read_cells(record);
    skip_line();
    if (record.width() > 0 || record.is_malformed || (is_quoted && record.cells.size() == 1)) {
      return true;
    }
  }
  return false;
}

void Records::skip_line() {
  rest_ = {std::ranges::find_if(rest_, [](char c) { return c == '\r' || c == '\n'; }), rest_.end()};
  if (rest_.starts_with('\r')) rest_.remove_prefix(1);
  if (rest_.starts_with('\n')) rest_.remove_prefix(1);
  ++line_;
}

void Records::read_cells(Record& record) {
  record.line = line_;
  record.cells.clear();
  record.is_malformed = false;
  while (true) {
    while (delimiter_ != ' ' && rest_.starts_with(' ')) rest_.remove_prefix(1);
    if (rest_.starts_with('"')) {
      record.is_malformed = !read_quoted(record.cells.emplace_back());
    } else {
      record.cells.emplace_back(take_bare());
    }
    if (record.is_malformed || !rest_.starts_with(delimiter_)) return;
    rest_.remove_prefix(1);
  }
}

bool Records::read_quoted(std::string& cell) {
  // Two quotes inside stand for one.
  while (rest_.starts_with('"')) {
    const size_t end = rest_.find('"', 1);
    if (end == std::string_view::npos) return false;
    cell += rest_.substr(1, end - 1);
    rest_.remove_prefix(end + 1);
    if (rest_.starts_with('"')) cell += '"';
  }
  line_ += count_line_breaks(cell);
  cell = std::string(trimmed(cell));
  return take_bare().empty();
}

std::string_view Records::take_bare() {
  const auto* end = std::ranges::find_if(
      rest_, [&](char c) { return c == delimiter_ || c == '\r' || c == '\n'; });
  const std::string_view cell(rest_.begin(), end);
  rest_.remove_prefix(cell.size());
  return trimmed(cell);
}

}  // namespace retape::detail::csv
