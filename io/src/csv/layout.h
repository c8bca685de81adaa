#pragma once

#include "csv/records.h"
#include "retape/io/csv.h"

namespace retape::detail::csv {

/// How a table lies in its file, as the options and the first records tell.
struct Layout {
  Records rows;                    ///< at the first row of values
  std::vector<std::string> names;  ///< of each column; empty for one that is no part of the table
  size_t row_names = 0;            ///< how many of the first columns hold them
};

Layout find_layout(Records records, const CsvOptions& options);

}  // namespace retape::detail::csv
