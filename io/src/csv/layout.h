#pragma once

#include <string>
#include <vector>

#include "csv/records.h"
#include "retape/io/csv.h"
#include "source.h"

namespace retape::detail::csv {

/// How a table lies in its file, as the options and the first records tell.
struct Layout {
  Records rows;                    ///< at the first row of values
  std::vector<std::string> names;  ///< of each column; empty for one that is no part of the table
  bool has_row_names = false;      ///< in a first column without a name
};

Layout find_layout(std::string_view text, const CsvOptions& options, const Source& source);

}  // namespace retape::detail::csv
