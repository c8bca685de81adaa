#include <algorithm>
#include <cfloat>
#include <cmath>
#include <map>
#include <set>

#include "csv/layout.h"
#include "csv/number.h"
#include "retape/ops/creation.h"
#include "text.h"

namespace retape {
namespace detail::csv {
namespace {

using Names = std::vector<std::string>;

std::string listed(const Names& names) {
  std::string list;
  for (int shown = 0; const std::string& name : names) {
    if (name.empty()) continue;
    if (++shown > 20) return list + ", ...";
    list += (list.empty() ? "" : ", ") + quote(name);
  }
  return list;
}

std::string decode(InputFile& file, std::string encoding) {
  Recoded decoded = {file.read_all(), true};
  std::string& text = decoded.text;
  for (const char* magic : {"PK\3\4", "\x1f\x8b", "BZh91AY", "\xfd\x37zXZ", "\x28\xb5\x2f\xfd"}) {
    if (text.starts_with(magic)) file.reject("it is a workbook or an archive, not CSV or gzip");
  }
  if (encoding.empty() && (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff"))) {
    encoding = "UTF-16";
  }
  if (!encoding.empty()) {
    std::optional<Recoded> recoded = recode(text, encoding.c_str(), "UTF-8");
    RETAPE_CHECK(recoded, ValueError, "load_csv: {} is not an encoding", quote(encoding));
    decoded = *std::move(recoded);
  }
  const size_t valid = std::min(utf8_length(text), text.find('\0'));
  if (!decoded.whole || valid < text.size()) {
    file.reject(R"(line {} is not text in {}; set the option encoding, such as to "cp1252")",
                1 + count_line_breaks(std::string_view(text).substr(0, valid)),
                encoding.empty() ? "UTF-8" : encoding);
  }
  if (text.starts_with("\ufeff")) text.erase(0, 3);
  return std::move(text);
}

/// The largest finite value, and the bits of the significand.
std::pair<double, int> limits_of(DType dtype) {
  if (dtype == float16) return {65504, 11};
  if (dtype == bfloat16) return {0x1.fep127, 8};
  if (dtype == float32) return {FLT_MAX, FLT_MANT_DIG};
  return {DBL_MAX, DBL_MANT_DIG};
}

class TableReader {
 public:
  TableReader(Layout layout, const CsvOptions& options)
      : layout_(std::move(layout)), options_(options) {
    if (!options.label.empty()) label_ = position_of(options.label);
    for (const std::string& name : options.columns) columns_.push_back(position_of(name));
    for (size_t i = layout_.row_names; options.columns.empty() && i < names().size(); ++i) {
      if (names()[i].empty() || lowercase(names()[i]).starts_with("unnamed: 0")) continue;
      if (i != label_) columns_.push_back(i);
    }
    for (const std::string& name : options.classes) {
      RETAPE_CHECK(classes_.emplace(name, classes_.size()).second, ValueError,
                   "load_csv: the class {} is listed twice", quote(name));
    }
  }

  CsvTable read() {
    if (!decimal_) find_decimal_mark();
    std::vector<double> values;
    std::vector<int64_t> labels;
    int64_t rows = 0;
    while (layout_.rows.next_or_blank(row_)) {
      if (row_.is_blank && !keeps_blank_row()) continue;
      check_shape();
      for (const size_t column : columns_) values.push_back(number_in(column));
      if (label_) labels.push_back(class_in(*label_));
      ++rows;
    }
    for (const auto& [column, message] : rounded_) {
      if (!has_decimals_[column]) file_.reject("{}", message);
    }
    CsvTable table;
    table.values =
        tensor(values, {rows, std::ssize(columns_)}, {.dtype = dtype_, .device = Device()});
    for (const size_t column : columns_) table.columns.push_back(names()[column]);
    table.classes = options_.classes.empty() ? sort_classes(labels) : options_.classes;
    if (label_) table.labels = tensor(labels, {.device = Device()});
    return table;
  }

 private:
  const Names& names() const { return layout_.names; }

  /// Letter case is ignored unless a column has exactly this name.
  size_t position_of(const std::string& name) const {
    const bool exact = std::ranges::count(names(), name) > 0;
    if (!exact && name.starts_with("# ")) return position_of(name.substr(2));  // as a comment
    const auto matches = [&](const std::string& other) {
      return !other.empty() && (exact ? other == name : lowercase(other) == lowercase(name));
    };
    const auto count = std::ranges::count_if(names(), matches);
    if (count != 1) {
      file_.reject("it has {} columns named {} among {}{}", count, quote(name), listed(names()),
                   names().back() == std::to_string(names().size())
                       ? "; if it has a header, set the option header"
                       : "");
    }
    return std::ranges::find_if(names(), matches) - names().begin();
  }

  std::string place_of(size_t column) const {
    const std::string number = std::to_string(column + 1);
    const std::string name = column < names().size() ? names()[column] : "";
    return fmt::format("line {}, column {}{}", row_.line, number,
                       name.empty() || name == number ? "" : " (" + quote(name) + ")");
  }

  [[noreturn]] void refuse(size_t column, const std::string& cause) const {
    file_.reject("{}: {}", place_of(column), cause);
  }

  /// The first cell that is a number with only one of the marks decides for the whole file.
  void find_decimal_mark() {
    for (Records rows = layout_.rows; rows.next(row_);) {
      for (const size_t column : columns_) {
        if (column >= row_.cells.size()) continue;
        const std::string& cell = row_.cells[column];
        if (std::ranges::none_of(cell, [](char c) { return c == '.' || c == ','; })) continue;
        const bool with_point = to_number(cell, '.').has_value();
        if (with_point == to_number(cell, ',').has_value()) continue;
        decimal_ = with_point ? '.' : ',';
        decimal_reason_ = fmt::format(", which {} on line {} has", quote(cell), row_.line);
        return;
      }
    }
  }

  /// pandas writes a row of missing values as bare delimiters, and a spreadsheet leaves the same
  /// below its table. A blank line in a single column is just as doubtful.
  bool keeps_blank_row() {
    if (row_.cells.size() < names().size()) return false;
    if (options_.keep_empty_rows) return *options_.keep_empty_rows;
    if (ahead_.line < row_.line && !Records(layout_.rows).next(ahead_)) ahead_.line = INT64_MAX;
    const bool is_inside = ahead_.line != INT64_MAX;
    const bool has_delimiters = row_.cells.size() > 1;
    const bool can_fill = options_.missing && !label_;
    if (can_fill ? is_inside != has_delimiters : is_inside && has_delimiters) {
      file_.reject(
          "line {} has no values; set the option keep_empty_rows to false to leave it out, or to "
          "true to fill it with the option missing",
          row_.line);
    }
    return is_inside && has_delimiters;
  }

  void check_shape() const {
    const auto& cells = row_.cells;
    if (row_.is_malformed) refuse(cells.size() - 1, "a quote is not closed, or text follows it");
    for (size_t column = layout_.row_names; column < cells.size(); ++column) {
      if (cells[column].empty() || (column < names().size() && !names()[column].empty())) continue;
      refuse(column, quote(cells[column]) + " is outside the table's columns");
    }
    for (size_t column = cells.size(); column < names().size(); ++column) {
      if (!names()[column].empty()) refuse(column, "the row ends before this column");
    }
  }

  double number_in(size_t column) {
    const std::string& cell = row_.cells[column];
    const std::optional<double> value = to_number(cell, decimal_.value_or('.'));
    if (!value) return missing_value_for(column);
    // In a comma-delimited file, a point is a decimal mark unless the file shows otherwise.
    const char* doubtful = layout_.rows.delimiter == ',' ? "," : ",.";
    if (!decimal_ && cell.find_first_of(doubtful) != std::string::npos) {
      refuse(column, quote(cell) + " could have decimals or thousands; set the option decimal");
    }
    if (may_have_other_delimiter() && cell.find(' ') != std::string::npos) {
      refuse(column, quote(cell) + " could be one number or several; set the option delimiter");
    }
    if (std::isfinite(*value)) check_fit(column, std::abs(*value));
    return *value;
  }

  /// Decimals may be rounded, but integers are often times or keys, which must stay distinct.
  /// pandas and NumPy write integers as decimals too, so those count where a column has no others.
  void check_fit(size_t column, double size) {
    const std::string& cell = row_.cells[column];
    const auto [largest, bits] = limits_of(dtype_);
    if (size > largest) refuse(column, quote(cell) + " is too large for " + dtype_name_);
    if (size != std::floor(size)) has_decimals_[column] = true;
    if (size < static_cast<double>(int64_t{1} << bits)) return;
    const bool is_bare = cell.find_first_of(decimal_ == ',' ? ",eE" : ".eE") == std::string::npos;
    if (!is_bare && has_decimals_[column]) return;
    std::string digits = cell.substr(0, cell.find_first_of("eE"));
    std::erase_if(digits, [](char c) { return c < '0' || c > '9'; });
    digits.erase(0, digits.find_first_not_of('0'));
    const std::string whole = fmt::format("{:.0f}", size);
    // A number such as 1.0e+20 leaves its last digits open, so it is no integer.
    if (!is_bare && digits.size() < whole.size()) has_decimals_[column] = true;
    const bool fits = std::fmod(size, std::ldexp(1, std::ilogb(size) + 1 - bits)) == 0;
    if ((fits && digits.starts_with(whole)) || (!is_bare && rounded_.contains(column))) return;
    rounded_[column] =
        fmt::format("{}: {} would round the integer {}; {}leave it out with the option columns",
                    place_of(column), dtype_name_, quote(cell),
                    dtype_ == float64 ? "" : "set the option dtype to float64, or ");
    if (is_bare) file_.reject("{}", rounded_[column]);
  }

  double missing_value_for(size_t column) const {
    const std::string& cell = row_.cells[column];
    if (is_missing(cell)) {
      if (options_.missing) return *options_.missing;
      refuse(column, "the value is missing; the option missing gives a number to stand in");
    }
    if (is_number(cell)) {
      refuse(column, fmt::format("{} is not a number with the decimal mark '{}'{}", quote(cell),
                                 decimal_.value_or('.'), decimal_reason_));
    }
    refuse(column, quote(cell) + " is not a number; " +
                       (may_have_other_delimiter() ? "if it is several, set the option delimiter"
                                                   : "the options columns and label pick columns, "
                                                     "and skip_lines passes over titles"));
  }

  bool may_have_other_delimiter() const { return names().size() == 1 && !options_.delimiter; }

  int64_t class_in(size_t column) {
    const std::string& cell = row_.cells[column];
    if (const auto known = classes_.find(cell); known != classes_.end()) return known->second;
    if (is_missing(cell)) refuse(column, "the label is missing");
    if (!options_.classes.empty()) {
      refuse(column, quote(cell) + " is not among the classes " + listed(options_.classes));
    }
    if (cell.size() > 1 && !lowercase_classes_.insert(lowercase(cell)).second) {
      refuse(column, quote(cell) +
                         " differs from another label only in case; mend it, or list both in the "
                         "option classes");
    }
    const std::optional<double> number = to_number(cell, decimal_.value_or('.'));
    if (number && std::abs(*number) < 0x1p53 && !numeric_classes_.insert(*number).second) {
      refuse(column, quote(cell) +
                         " is another label's number, written differently; mend it, or list both "
                         "in the option classes");
    }
    return classes_.emplace(cell, classes_.size()).first->second;
  }

  /// Gives the classes an order that does not depend on the rows': numbers by value, then text.
  Names sort_classes(std::vector<int64_t>& labels) const {
    Names sorted;
    for (const auto& [name, label] : classes_) sorted.push_back(name);
    std::ranges::sort(sorted, {}, [&](const std::string& name) {
      return std::pair(to_number(name, decimal_.value_or('.')).value_or(HUGE_VAL), name);
    });
    std::vector<int64_t> renumbered(sorted.size());
    for (int64_t i = 0; i < std::ssize(sorted); ++i) renumbered[classes_.at(sorted[i])] = i;
    for (int64_t& label : labels) label = renumbered[label];
    return sorted;
  }

  Layout layout_;
  const CsvOptions& options_;
  const InputFile& file_ = layout_.rows.file;
  DType dtype_ = options_.dtype.value_or(get_default_dtype());
  std::string dtype_name_ = fmt::format("{}", brief(dtype_));
  std::optional<char> decimal_ = options_.decimal;
  std::string decimal_reason_;
  std::vector<size_t> columns_;
  std::optional<size_t> label_;
  std::map<std::string, int64_t> classes_;
  std::set<std::string> lowercase_classes_;
  std::set<double> numeric_classes_;
  std::vector<bool> has_decimals_ = std::vector<bool>(names().size());
  std::map<size_t, std::string> rounded_;  ///< the error for a column, if it has only integers
  Record row_;
  Record ahead_;  ///< the first record below the blank ones that were last met
};

void check_options(const CsvOptions& options) {
  RETAPE_CHECK(!options.dtype || is_floating_point(*options.dtype), DTypeError,
               "load_csv: the dtype must be floating-point, got {}", *options.dtype);
  const char delimiter = options.delimiter.value_or(',');
  RETAPE_CHECK(delimiter == '\t' || (delimiter >= ' ' && delimiter <= '~' && delimiter != '"'),
               ValueError, "load_csv: {} cannot be a delimiter", quote({&delimiter, 1}));
  const char decimal = options.decimal.value_or('.');
  RETAPE_CHECK(decimal == '.' || decimal == ',', ValueError,
               "load_csv: the decimal mark is a point or a comma, got {}", quote({&decimal, 1}));
  RETAPE_CHECK(options.skip_lines.value_or(0) >= 0, ValueError,
               "load_csv: skip_lines cannot be negative, got {}", *options.skip_lines);
  RETAPE_CHECK(options.classes.empty() || !options.label.empty(), ValueError,
               "load_csv: classes need a label");
}

}  // namespace
}  // namespace detail::csv

CsvTable load_csv(const std::string& path, const CsvOptions& options) {
  using namespace detail::csv;
  check_options(options);
  detail::InputFile file("load_csv", path);
  const std::string text = decode(file, options.encoding);
  return TableReader(find_layout({file, text}, options), options).read();
}

}  // namespace retape
