#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <set>

#include "csv/layout.h"
#include "csv/number.h"
#include "retape/core/make.h"
#include "text.h"

namespace retape {
namespace detail::csv {
namespace {

using Names = std::vector<std::string>;

std::string listed(const Names& names) {
  constexpr int most = 20;
  std::string list;
  for (int shown = 0; const std::string& name : names) {
    if (name.empty()) continue;
    if (++shown > most) return list + ", ...";
    list += (list.empty() ? "" : ", ") + quote(name);
  }
  return list;
}

std::string decode(const Source& source, std::string encoding) {
  Recoded decoded = {source.text(0, source.size(), "its text"), true};
  std::string& text = decoded.text;
  if (text.starts_with("PK\3\4") || text.starts_with("\x1f\x8b")) {
    source.reject("it is a workbook or a compressed file; export or unpack it as CSV");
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
    source.reject(R"(line {} is not text in {}; set the option encoding, such as to "cp1252")",
                  1 + count_line_breaks(std::string_view(text).substr(0, valid)),
                  encoding.empty() ? "UTF-8" : encoding);
  }
  if (text.starts_with("\ufeff")) text.erase(0, 3);
  return std::move(text);
}

double largest_finite(DType dtype) {
  if (dtype == float16) return 65504;
  if (dtype == bfloat16) return 0x1.fep127;
  return dtype == float32 ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max();
}

template <class T>
Tensor tensor_of(const std::vector<T>& values, const Shape& shape) {
  Tensor tensor = make_empty(shape, dtype_of<T>, Device());
  std::ranges::copy(values, tensor.data_ptr<T>());
  return tensor;
}

class TableReader {
 public:
  TableReader(Layout layout, const CsvOptions& options, const Source& source)
      : layout_(std::move(layout)),
        options_(options),
        source_(source),
        dtype_(options.dtype.value_or(get_default_dtype())),
        decimal_(options.decimal) {
    if (!options.label.empty()) label_ = position_of(options.label);
    for (const std::string& name : options.columns) columns_.push_back(position_of(name));
    for (size_t column = 0; options.columns.empty() && column < names().size(); ++column) {
      if (!names()[column].empty() && column != label_) columns_.push_back(column);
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
    for (; layout_.rows.next(row_); ++rows) {
      check_shape();
      for (const size_t column : columns_) values.push_back(number_in(column));
      if (label_) labels.push_back(class_in(*label_));
    }
    CsvTable table;
    table.values = tensor_of(values, {rows, std::ssize(columns_)}).to(dtype_);
    for (const size_t column : columns_) table.columns.push_back(names()[column]);
    table.classes = options_.classes.empty() ? sort_classes(labels) : options_.classes;
    if (label_) table.labels = tensor_of(labels, rows);
    return table;
  }

 private:
  const Names& names() const { return layout_.names; }

  /// A name that matches a column exactly is taken as it is. Otherwise the search ignores letter
  /// case.
  size_t position_of(const std::string& name) const {
    const bool exact = std::ranges::count(names(), name) > 0;
    const auto matches = [&](const std::string& other) {
      return !other.empty() && (exact ? other == name : lowercase(other) == lowercase(name));
    };
    const auto count = std::ranges::count_if(names(), matches);
    if (count != 1) {
      source_.reject("it has {} columns named {} among {}{}", count, quote(name), listed(names()),
                     names().back() == std::to_string(names().size())
                         ? "; if it has a header, set the option header"
                         : "");
    }
    return std::ranges::find_if(names(), matches) - names().begin();
  }

  [[noreturn]] void refuse(size_t column, const std::string& cause) const {
    const std::string number = std::to_string(column + 1);
    const std::string name = column < names().size() ? names()[column] : "";
    source_.reject("line {}, column {}{}: {}", row_.line, number,
                   name.empty() || name == number ? "" : " (" + quote(name) + ")", cause);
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

  void check_shape() const {
    const auto& cells = row_.cells;
    if (row_.is_malformed) refuse(cells.size() - 1, "a quote is not closed, or text follows it");
    for (size_t column = layout_.has_row_names ? 1 : 0; column < cells.size(); ++column) {
      if (cells[column].empty() || (column < names().size() && !names()[column].empty())) continue;
      refuse(column, quote(cells[column]) + " is outside the table's columns");
    }
    for (size_t column = cells.size(); column < names().size(); ++column) {
      if (!names()[column].empty()) refuse(column, "the row ends before this column");
    }
  }

  double number_in(size_t column) const {
    const std::string& cell = row_.cells[column];
    const std::optional<double> value = to_number(cell, decimal_.value_or('.'));
    if (!value) return missing_value_for(column);
    // In a comma-delimited file, a point is a decimal mark unless the file shows otherwise.
    const char* doubtful = layout_.rows.delimiter() == ',' ? "," : ",.";
    if (!decimal_ && cell.find_first_of(doubtful) != std::string::npos) {
      refuse(column, quote(cell) + " could have decimals or thousands; set the option decimal");
    }
    if (may_have_other_delimiter() && cell.find(' ') != std::string::npos) {
      refuse(column, quote(cell) + " could be one number or several; set the option delimiter");
    }
    if (std::isfinite(*value) && std::abs(*value) > largest_finite(dtype_)) {
      refuse(column, fmt::format("{} is too large for {}", quote(cell), brief(dtype_)));
    }
    return *value;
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

  /// Numbers the classes in an order that does not depend on the rows': numbers by value, then
  /// text.
  Names sort_classes(std::vector<int64_t>& labels) const {
    std::vector<std::tuple<double, std::string, int64_t>> order;
    for (const auto& [name, label] : classes_) {
      order.emplace_back(to_number(name, decimal_.value_or('.')).value_or(HUGE_VAL), name, label);
    }
    std::ranges::sort(order);
    Names sorted;
    std::vector<int64_t> renumbered(order.size());
    for (const auto& [value, name, label] : order) {
      renumbered[label] = std::ssize(sorted);
      sorted.push_back(name);
    }
    for (int64_t& label : labels) label = renumbered[label];
    return sorted;
  }

  Layout layout_;
  const CsvOptions& options_;
  const Source& source_;
  DType dtype_;
  std::optional<char> decimal_;
  std::string decimal_reason_;
  std::vector<size_t> columns_;
  std::optional<size_t> label_;
  std::map<std::string, int64_t> classes_;
  std::set<std::string> lowercase_classes_;
  std::set<double> numeric_classes_;
  Record row_;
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
  const auto source = detail::Source::file("load_csv", path);
  const std::string text = decode(source, options.encoding);
  return TableReader(find_layout(text, options, source), options, source).read();
}

}  // namespace retape
