#include "csv/layout.h"

#include <algorithm>
#include <map>
#include <span>

#include "csv/number.h"
#include "text.h"

namespace retape::detail::csv {
namespace {

using Sample = std::vector<Record>;

constexpr size_t sample_size = 200;
constexpr size_t max_columns = 1'000'000;

Sample take_sample(Records records) {
  Sample sample;
  for (Record record; sample.size() < sample_size && records.next(record);) {
    sample.push_back(record);
  }
  return sample;
}

bool has_number(const Record& record) { return std::ranges::any_of(record.cells, is_number); }
bool is_text(const std::string& cell) { return !is_missing(cell) && !is_number(cell); }

/// Excel's way to name the delimiter is a first line such as sep=;
std::optional<char> announced_delimiter(std::string_view text) {
  const bool announces = text.starts_with("sep=") && text.find_first_of("\r\n") == 5;
  return announces ? std::optional(text[4]) : std::nullopt;
}

// Tab and semicolon are tried before the comma, because a file that uses one of them may also have
// commas as decimal marks.
char find_delimiter(const Records& records) {
  for (const char delimiter : {'\t', ';'}) {
    const Sample sample = take_sample(records.with_delimiter(delimiter));
    // Only the lower half is counted, because title lines are at the top and may outnumber the
    // rows.
    const auto lower_half = sample.begin() + std::ssize(sample) / 2;
    const auto split_records = std::count_if(lower_half, sample.end(), [](const Record& record) {
      return record.cells.size() > 1 && !record.is_malformed;
    });
    // A stray delimiter at the end of each line does not count as splitting it.
    const bool splits_any = std::ranges::any_of(sample, [](auto& row) { return row.width() > 1; });
    if (splits_any && 2 * split_records > sample.end() - lower_half) return delimiter;
  }
  return ',';
}

class LayoutFinder {
 public:
  LayoutFinder(const Records& records, const CsvOptions& options, const Source& source)
      : records_(records), sample_(take_sample(records)), options_(options), source_(source) {
    if (sample_.empty()) source.reject("it has no rows");
  }

  Layout find() {
    const size_t top = options_.skip_lines ? 0 : first_full_record();
    const bool has_header = options_.header ? *options_.header : is_header(top);
    // Without a header, a short record of numbers is a faulty row rather than a title.
    size_t first = top + 1;
    if (!has_header) {
      const bool may_be_sparse = options_.missing || options_.header;
      const auto is_row = [&](const Record& record) {
        return has_number(record) ||
               (may_be_sparse && record.cells.size() == sample_[top].cells.size());
      };
      first = std::find_if(sample_.begin(), at(top), is_row) - sample_.begin();
      check_not_one_column(first);
      check_no_row_names(first);
    }
    if (has_header) check_titles(top);
    if (first == sample_.size()) source_.reject("it has a header, but no rows below it");
    for (Record skipped; skipped.line != (first == 0 ? 0 : sample_[first - 1].line);) {
      records_.next(skipped);
    }
    Layout layout{.rows = records_, .names = {}};
    name_columns(layout, has_header ? &sample_[top] : nullptr, first);
    return layout;
  }

 private:
  Sample::iterator at(size_t index) { return sample_.begin() + static_cast<int64_t>(index); }

  /// The width of most records, where a tie goes to the widest.
  size_t usual_width() const {
    std::map<size_t, int> counts;
    for (size_t i = sample_.size() / 2; i < sample_.size(); ++i) ++counts[sample_[i].width()];
    const auto rank = [](const auto& count) { return std::pair(count.second, count.first); };
    return std::ranges::max_element(counts, {}, rank)->first;
  }

  /// Passes over titles: records that are narrower than the table, or that a blank line sets off
  /// from its header.
  size_t first_full_record() const {
    const size_t width = usual_width();
    size_t top = 0;
    while (sample_[top].width() < width) ++top;
    // Several names right above the values are a header that is too short, which is an error.
    if (top > 0 && has_number(sample_[top]) && !sample_[top].follows_blank &&
        sample_[top - 1].width() > 1 && !has_number(sample_[top - 1]) && !names_numbers(top)) {
      return top - 1;
    }
    for (size_t i = top + 1; i < sample_.size() && !has_number(sample_[i]); ++i) {
      const Record& record = sample_[i];
      if (record.follows_blank && record.width() >= width && names_numbers(i)) top = i;
    }
    return top;
  }

  bool has_numbers_below(size_t index, size_t column) const {
    int64_t balance = 0;
    for (size_t i = index + 1; i < sample_.size(); ++i) {
      const auto& cells = sample_[i].cells;
      if (column >= cells.size() || is_missing(cells[column])) continue;
      balance += is_number(cells[column]) ? 1 : -1;
    }
    return balance > 0;
  }

  /// Whether the record has text above a column of numbers.
  bool names_numbers(size_t index) const {
    const auto& cells = sample_[index].cells;
    for (size_t column = 0; column < cells.size(); ++column) {
      if (is_text(cells[column]) && has_numbers_below(index, column)) return true;
    }
    return false;
  }

  bool has_wanted_name(const Record& record) const {
    return std::ranges::any_of(record.cells, [&](const std::string& cell) {
      const auto is_it = [&](const std::string& name) {
        return lowercase(name) == lowercase(cell);
      };
      return is_text(cell) &&
             (is_it(options_.label) || std::ranges::any_of(options_.columns, is_it));
    });
  }

  /// pandas writes 0, 1, 2 and so on above columns that have no names.
  bool counts_columns(size_t index) const {
    std::span<const std::string> cells = sample_[index].cells;
    while (cells.size() > 2 && is_text(cells.back())) cells = cells.first(cells.size() - 1);
    const size_t skipped = cells[0].empty() ? 1 : 0;
    for (size_t i = skipped; i < cells.size(); ++i) {
      if (cells[i] != std::to_string(i - skipped)) return false;
    }
    const auto has_fraction = [](auto& cell) { return cell.find_first_of(".,") != cell.npos; };
    return cells.size() >= 3 || (cells.size() == 2 && index + 1 < sample_.size() &&
                                 std::ranges::any_of(sample_[index + 1].cells, has_fraction));
  }

  /// pandas leaves the cell above its row names empty.
  bool has_nameless_index(size_t index) const {
    const auto has_first_cell = [](const Record& record) { return !record.cells[0].empty(); };
    const auto below = std::span(sample_).subspan(index + 1);
    return !has_first_cell(sample_[index]) && !below.empty() &&
           std::ranges::all_of(below, has_first_cell);
  }

  /// Rejects skipped lines that hold several numbers. They are probably rows of a narrower table,
  /// and not titles.
  void check_titles(size_t top) const {
    for (const Record& record : std::span(sample_).first(top)) {
      if (std::ranges::count_if(record.cells, is_number) < 2) continue;
      source_.reject(
          "line {} has numbers, but the table below it is wider; if it is no row, set the option "
          "skip_lines",
          record.line);
    }
  }

  /// R's write.table names every column but the first, which numbers the rows.
  void check_no_row_names(size_t first) const {
    if (first == 0 || sample_[first].follows_blank || options_.header || options_.delimiter) return;
    if (sample_[first - 1].cells.size() + 1 != sample_[first].cells.size()) return;
    for (size_t i = first; i < sample_.size(); ++i) {
      if (sample_[i].cells[0] != std::to_string(i - first + 1)) return;
    }
    source_.reject(
        "line {} could be a title, or a header without a name for the row numbers; set the option "
        "skip_lines, or in R write with row.names = FALSE",
        sample_[first - 1].line);
  }

  bool is_header(size_t index) const {
    const Record& record = sample_[index];
    if (!has_number(record)) return std::ranges::any_of(record.cells, is_text);
    if (has_wanted_name(record)) return true;
    if (names_numbers(index) || counts_columns(index) || has_nameless_index(index)) {
      source_.reject("line {} could be a header or a row of values; set the option header",
                     record.line);
    }
    return false;
  }

  void check_not_one_column(size_t first) {
    if (options_.delimiter || records_.delimiter() != ',') return;
    if (first == 0 || sample_[first - 1].cells.size() > 1) return;
    const auto is_split_number = [](const Record& record) {
      const auto& cells = record.cells;
      return cells.size() == 1 || (cells.size() == 2 && to_number(cells[0] + "," + cells[1], ','));
    };
    if (sample_[first].cells.size() == 2 &&
        std::all_of(at(first), sample_.end(), is_split_number)) {
      source_.reject(
          "line {} could be two columns, or one with a decimal comma; set the option delimiter to "
          "',' or ';'",
          sample_[first].line);
    }
  }

  // Spreadsheets pad a table with empty columns, and pandas and R leave row names without a header.
  void name_columns(Layout& layout, const Record* header, size_t first) {
    const Record& model = header ? *header : sample_[first];
    if (model.is_malformed) source_.reject("line {} has a quote that is out of place", model.line);
    if (model.cells.size() > max_columns) {
      source_.reject("line {} has more than {} columns", model.line, max_columns);
    }
    for (size_t column = 0; column < model.cells.size(); ++column) {
      const bool is_used = std::any_of(at(first), sample_.end(), [&](const Record& record) {
        return column < record.cells.size() && !record.cells[column].empty();
      });
      const std::string name = header ? header->cells[column] : "";
      layout.names.push_back(name.empty() && is_used ? std::to_string(column + 1) : name);
    }
    if (header && header->cells[0].empty()) {
      layout.has_row_names = true;
      layout.names[0].clear();
    }
    if (layout.names[0].starts_with("# ")) layout.names[0].erase(0, 2);  // from numpy.savetxt
  }

  Records records_;
  Sample sample_;
  const CsvOptions& options_;
  const Source& source_;
};

}  // namespace

Layout find_layout(std::string_view text, const CsvOptions& options, const Source& source) {
  Records records(text, ',');
  const std::optional<char> announced = announced_delimiter(text);
  const int64_t skipped = options.skip_lines.value_or(announced ? 1 : 0);
  for (int64_t i = std::min(skipped, std::ssize(text)); i > 0; --i) records.skip_line();
  const std::optional<char> known = options.delimiter ? options.delimiter : announced;
  const char delimiter = known ? *known : find_delimiter(records);
  return LayoutFinder(records.with_delimiter(delimiter), options, source).find();
}

}  // namespace retape::detail::csv
