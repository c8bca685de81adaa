#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "retape/core/api.h"
#include "retape/core/tensor.h"

namespace retape {

struct CsvOptions {
  /// The columns of numbers, by name; all but the label and row names if empty. Without a header,
  /// the names are "1", "2" and so on.
  std::vector<std::string> columns = {};
  std::string label = {};                 ///< a column whose texts name classes
  std::vector<std::string> classes = {};  ///< fixes the label's classes, as for a test set
  std::optional<double> missing = {};     ///< stands in for missing values, which otherwise throw
  std::optional<DType> dtype = {};        ///< floating-point; the default dtype if not given

  // These are told from the file if they are not given.
  std::optional<char> delimiter = {};
  std::optional<char> decimal = {};  ///< '.' or ','
  std::optional<bool> header = {};
  std::optional<int64_t> skip_lines = {};  ///< the lines above the header, or above the first row
  std::string encoding = {};  ///< iconv's name for it, where it is not UTF-8, or UTF-16 with a BOM
  /// Whether a line of nothing but delimiters is a row of missing values, or is left out.
  std::optional<bool> keep_empty_rows = {};
};

struct CsvTable {
  Tensor values;                     ///< (rows, columns), on the CPU
  std::vector<std::string> columns;  ///< their names
  Tensor labels;                     ///< int64 positions in `classes`; undefined without a label
  std::vector<std::string> classes;  ///< sorted, unless the options gave them
};

/// Reads a table of numbers, gzipped or not. Throws IoError, with the line, the column and the
/// cause, for whatever is unreadable or could be read in two ways, and for integers that the dtype
/// would round.
RETAPE_API CsvTable load_csv(const std::string& path, const CsvOptions& options = {});

}  // namespace retape
