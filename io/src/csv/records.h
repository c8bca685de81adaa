#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "input_file.h"

namespace retape::detail::csv {

constexpr size_t max_columns = 1'000'000;

struct Record {
  int64_t line = 0;                ///< where it starts, from 1
  std::vector<std::string> cells;  ///< without their quotes, or spaces around them
  size_t width = 0;                ///< the count of cells up to the last that is not empty
  bool is_blank = false;
  bool follows_blank = false;
  bool is_malformed = false;  ///< the last cell has an open quote, or text after a closing one
};

/// Splits text into records. A copy reads on by itself.
struct Records {
  bool next_or_blank(Record& record);
  bool next(Record& record);
  void skip_line();

  const InputFile& file;
  std::string_view rest;
  char delimiter = ',';
  bool skips_comments = false;  ///< lines that start with "# "
  int64_t line = 1;
};

/// Of LF, CRLF and CR.
int64_t count_line_breaks(std::string_view text);

}  // namespace retape::detail::csv
