#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace retape::detail::csv {

struct Record {
  int64_t line = 0;                ///< where it starts, from 1
  std::vector<std::string> cells;  ///< without their quotes, or spaces around them
  bool follows_blank = false;
  bool is_malformed = false;  ///< the last cell has an open quote, or text after a closing one

  /// The count of cells up to the last that is not empty.
  size_t width() const;
};

/// Splits text into records, and passes over those that are blank. A copy reads on by itself.
class Records {
 public:
  Records(std::string_view text, char delimiter) : rest_(text), delimiter_(delimiter) {}

  char delimiter() const { return delimiter_; }
  Records with_delimiter(char delimiter) const;

  bool next(Record& record);
  void skip_line();

 private:
  void read_cells(Record& record);
  bool read_quoted(std::string& cell);
  std::string_view take_bare();

  std::string_view rest_;
  char delimiter_;
  int64_t line_ = 1;
};

/// Of LF, CRLF and CR.
int64_t count_line_breaks(std::string_view text);

}  // namespace retape::detail::csv
