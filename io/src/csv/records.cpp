#include "csv/records.h"

#include <algorithm>

namespace retape::detail::csv {
namespace {

std::string_view trimmed(std::string_view text) {
  for (size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view space : {" ", "\t", "\u00a0"}) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

std::string_view take_bare(std::string_view& rest, char delimiter) {
  const auto is_end = [&](char c) { return c == delimiter || c == '\r' || c == '\n'; };
  const std::string_view cell(rest.begin(), std::ranges::find_if(rest, is_end));
  rest.remove_prefix(cell.size());
  return trimmed(cell);
}

/// Gives false for a quote that is not closed, or that text follows.
bool read_cell(Records& from, std::string& cell) {
  std::string_view& rest = from.rest;
  while (rest.starts_with(' ')) rest.remove_prefix(1);  // so a run of spaces is one delimiter
  if (!rest.starts_with('"')) {
    cell = take_bare(rest, from.delimiter);
    return true;
  }
  // Two quotes inside stand for one.
  while (rest.starts_with('"')) {
    const size_t end = rest.find('"', 1);
    if (end == std::string_view::npos) return false;
    cell += rest.substr(1, end - 1);
    rest.remove_prefix(end + 1);
    if (rest.starts_with('"')) cell += '"';
  }
  from.line += count_line_breaks(cell);
  cell = std::string(trimmed(cell));
  return take_bare(rest, from.delimiter).empty();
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

bool Records::next_or_blank(Record& record) {
  while (skips_comments && rest.starts_with("# ")) skip_line();
  if (rest.empty()) return false;
  // This is how a table of one column tells a missing value from a blank line.
  const bool is_quoted = rest.starts_with("\"\"");
  auto& cells = record.cells;
  cells.clear();
  record.line = line;
  for (record.width = 0;; rest.remove_prefix(1)) {
    if (cells.size() == max_columns) file.reject("line {} has over {} columns", line, max_columns);
    record.is_malformed = !read_cell(*this, cells.emplace_back());
    if (!cells.back().empty()) record.width = cells.size();
    if (record.is_malformed || !rest.starts_with(delimiter)) break;
  }
  record.is_blank = record.width == 0 && !record.is_malformed && !(is_quoted && cells.size() == 1);
  skip_line();
  return true;
}

bool Records::next(Record& record) {
  for (record.follows_blank = false; next_or_blank(record); record.follows_blank = true) {
    if (!record.is_blank) return true;
  }
  return false;
}

void Records::skip_line() {
  rest = {std::ranges::find_if(rest, [](char c) { return c == '\r' || c == '\n'; }), rest.end()};
  if (rest.starts_with('\r')) rest.remove_prefix(1);
  if (rest.starts_with('\n')) rest.remove_prefix(1);
  ++line;
}

}  // namespace retape::detail::csv
