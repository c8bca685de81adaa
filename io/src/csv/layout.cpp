#include "csv/layout.h"

#include <algorithm>
#include <map>
#include <span>

#include "csv/number.h"
#include "text.h"

namespace retape::detail::csv {
namespace {

using Rows = std::span<const Record>;

/// The first 200 records, or fewer if they are so wide that they would fill the memory.
std::vector<Record> take_sample(Records records, char delimiter) {
  records.delimiter = delimiter;
  std::vector<Record> sample;
  size_t cells = 0;
  for (Record record; sample.size() < 200 && cells < 4 * max_columns && records.next(record);) {
    cells += sample.emplace_back(record).cells.size();
  }
  return sample;
}

/// Titles are at the top and may outnumber the rows, so only the lower half shows the table's form.
Rows lower_half(Rows rows) { return rows.subspan(rows.size() / 2); }

bool has_number(const Record& record) { return std::ranges::any_of(record.cells, is_number); }
bool is_text(std::string_view cell) { return !is_missing(cell) && !is_number(cell); }
bool has_text(const Record& record) { return std::ranges::any_of(record.cells, is_text); }

/// pandas makes up such a name when it reads a file with row names.
bool is_unnamed(std::string_view name) { return lowercase(name).starts_with("unnamed: "); }

/// numpy.savetxt puts "# " before the lines above and below its numbers. If the file is of that
/// kind, this makes the records pass over such lines, and gives the last one above the numbers.
std::string_view skip_comments(Records& records) {
  Records below = records;
  std::string_view last;
  for (; below.rest.starts_with("# "); below.skip_line()) last = below.rest.substr(2);
  while (below.rest.starts_with(' ')) below.rest.remove_prefix(1);
  const std::string_view cell = below.rest.substr(0, below.rest.find_first_of(" \t,;|\r\n"));
  records.skips_comments = is_number(cell) || cell == "nan";
  return records.skips_comments ? last.substr(0, last.find_first_of("\r\n")) : "";
}

// Tab and semicolon come first, because a file that uses them may have commas as decimal marks.
char find_delimiter(const Records& records) {
  for (const char mark : {'\t', ';'}) {
    const auto sample = take_sample(records, mark);
    const auto is_split = [](auto& row) { return row.cells.size() > 1 && !row.is_malformed; };
    const Rows rows = lower_half(sample);
    // A stray delimiter at the end of each line does not count as splitting it.
    const bool splits_any = std::ranges::any_of(sample, [](auto& row) { return row.width > 1; });
    if (splits_any && 2 * std::ranges::count_if(rows, is_split) > std::ssize(rows)) return mark;
  }
  // Spaces also stand in names and between thousands, so they part only what has no other reading.
  const auto lines = take_sample(records, ',');
  const Rows rows = Rows(lines).subspan(lines.size() > 1 ? 1 : 0);
  const auto is_numbers = [&](const Record& row) {
    const auto is_value = [](auto& cell) { return is_number(cell) || cell == "nan"; };
    const auto split = take_sample({records.file, row.cells[0], ' ', false, row.line}, ' ');
    return row.cells.size() == 1 && !split.empty() && std::ranges::all_of(split[0].cells, is_value);
  };
  return std::ranges::any_of(rows, has_text) && std::ranges::all_of(rows, is_numbers) ? ' ' : ',';
}

/// Whether the first record has text above a column of numbers.
bool names_numbers(Rows rows) {
  for (size_t column = 0; column < rows[0].cells.size(); ++column) {
    if (!is_text(rows[0].cells[column])) continue;
    int64_t balance = 0;
    for (const Record& row : rows.subspan(1)) {
      if (column >= row.cells.size() || is_missing(row.cells[column])) continue;
      balance += is_number(row.cells[column]) ? 1 : -1;
    }
    if (balance > 0) return true;
  }
  return false;
}

/// Passes over titles: records that are narrower than most, or that a blank line sets off from the
/// header.
size_t first_full_record(Rows sample) {
  std::map<size_t, int> counts;
  for (const Record& row : lower_half(sample)) ++counts[row.width];
  const auto rank = [](const auto& count) { return std::pair(count.second, count.first); };
  const size_t width = std::ranges::max_element(counts, {}, rank)->first;
  size_t top = 0;
  while (sample[top].width < width) ++top;
  // Several names right above the values are a header that is too short, which is an error.
  if (top > 0 && has_number(sample[top]) && !sample[top].follows_blank &&
      sample[top - 1].width > 1 && !has_number(sample[top - 1]) &&
      !names_numbers(sample.subspan(top))) {
    return top - 1;
  }
  for (size_t i = top + 1; i < sample.size() && !has_number(sample[i]); ++i) {
    const Record& record = sample[i];
    if (record.follows_blank && record.width >= width && names_numbers(sample.subspan(i))) top = i;
  }
  return top;
}

/// pandas writes 0, 1, 2 and so on above the columns that have no names, and 0 above a Series.
/// Beside a label that was asked for by its position, a lone 0 is a value.
bool counts_columns(const Record& record, const std::string& label) {
  int64_t count = 0;
  for (const std::string& cell : record.cells) {
    if (is_text(cell) || (count == 0 && cell.empty())) continue;
    if (cell != std::to_string(count++)) return false;
  }
  return count > 1 || label.empty() || label == "0";
}

bool starts_with_header(Rows rows, const CsvOptions& options, const InputFile& file) {
  // Distinct words for values, such as NA and true, may be names if more than words lies below.
  const auto is_word = [](auto& cell) { return cell >= "A" && cell != "nan" && cell != "inf"; };
  const auto is_words = [&](size_t i) { return std::ranges::all_of(rows[i].cells, is_word); };
  const bool repeats = std::ranges::adjacent_find(rows[0].cells) != rows[0].cells.end();
  const bool may_name = rows.size() > 1 && is_words(0) && !repeats && !is_words(1);
  if (!has_number(rows[0]) && (has_text(rows[0]) || !may_name)) return has_text(rows[0]);
  for (const std::string& cell : rows[0].cells) {
    const auto is_it = [&](const std::string& name) { return lowercase(name) == lowercase(cell); };
    const bool is_wanted = is_it(options.label) || std::ranges::any_of(options.columns, is_it);
    if (is_text(cell) && (is_wanted || is_unnamed(cell))) return true;
  }
  // pandas leaves the cell above its row names empty.
  const auto is_named = [](const Record& row) { return !row.cells[0].empty(); };
  const bool has_index =
      !is_named(rows[0]) && rows.size() > 1 && std::ranges::all_of(rows.subspan(1), is_named);
  if (may_name || has_index || names_numbers(rows) || counts_columns(rows[0], options.label)) {
    file.reject("line {} could be a header or a row; set the option header", rows[0].line);
  }
  return false;
}

/// Rejects a title that could also be the header of the rows below it.
void check_title(const Record& title, Rows rows, const CsvOptions& options,
                 const Records& records) {
  const auto is_split_number = [](const Record& row) {
    const auto& cells = row.cells;
    return cells.size() == 1 || (cells.size() == 2 && to_number(cells[0] + "," + cells[1], ','));
  };
  if (records.delimiter == ',' && title.cells.size() == 1 && rows[0].cells.size() == 2 &&
      std::ranges::all_of(rows, is_split_number)) {
    records.file.reject(
        "line {} could be two columns, or one with a decimal comma; set the option delimiter to "
        "',' or ';'",
        rows[0].line);
  }
  // R's write.table names every column but the first, which numbers the rows.
  int64_t count = 0;
  const auto is_numbered = [&](auto& row) { return row.cells[0] == std::to_string(++count); };
  if (!options.header && !rows[0].follows_blank && title.cells.size() + 1 == rows[0].cells.size() &&
      std::ranges::all_of(rows, is_numbered)) {
    records.file.reject(
        "line {} could be a title, or a header without a name for the row numbers; set the option "
        "skip_lines, or in R write with row.names = FALSE",
        title.line);
  }
}

// Spreadsheets pad a table with empty columns, and pandas and R leave row names without a header.
Layout name_columns(const Records& records, const Record* header, Rows rows) {
  const Record& model = header ? *header : rows[0];
  if (model.is_malformed)
    records.file.reject("line {} has a quote that is out of place", model.line);
  Layout layout{.rows = records, .names = {}};
  for (size_t column = 0; column < model.cells.size(); ++column) {
    const auto uses_it = [&](auto& row) {
      return column < row.width && !row.cells[column].empty();
    };
    std::string& name = layout.names.emplace_back(header ? header->cells[column] : "");
    if (header && column == layout.row_names && (name.empty() || is_unnamed(name))) {
      ++layout.row_names;
    } else if (name.empty() && std::ranges::any_of(rows, uses_it)) {
      name = std::to_string(column + 1);
    }
  }
  return layout;
}

}  // namespace

Layout find_layout(Records records, const CsvOptions& options) {
  const InputFile& file = records.file;
  // Excel's way to name the delimiter is a first line such as sep=;
  const bool announces =
      records.rest.starts_with("sep=") && records.rest.find_first_of("\r\n") == 5;
  const auto known = announces && !options.delimiter ? records.rest[4] : options.delimiter;
  const int64_t skipped = options.skip_lines.value_or(announces ? 1 : 0);
  while (records.line <= skipped && !records.rest.empty()) records.skip_line();
  const std::string_view comment = skip_comments(records);
  records.delimiter = known ? *known : find_delimiter(records);
  const std::vector<Record> sample = take_sample(records, records.delimiter);
  if (sample.empty()) file.reject("it has no rows");

  // A comment is free text, which is the header only if it has a name for each column.
  for (const char mark : {records.delimiter == ' ' ? ',' : records.delimiter, records.delimiter}) {
    for (const Record& names : take_sample({file, comment}, mark)) {
      const bool fits = names.width == sample[0].width || names.width == sample[0].cells.size();
      if (fits && !names.is_malformed && options.header != false)
        return name_columns(records, &names, sample);
    }
  }

  const size_t top = options.skip_lines ? 0 : first_full_record(sample);
  const Rows above = Rows(sample).first(top);
  Rows rows = Rows(sample).subspan(top);
  if (options.header ? *options.header : starts_with_header(rows, options, file)) {
    // Lines with several numbers are probably rows of a narrower table, and not titles.
    for (const Record& title : above) {
      if (std::ranges::count_if(title.cells, is_number) < 2) continue;
      file.reject(
          "line {} has numbers, but the table below it is wider; if it is no row, set the option "
          "skip_lines",
          title.line);
    }
    if (rows.size() == 1) file.reject("it has a header, but no rows below it");
    for (Record passed; passed.line < rows[0].line;) records.next(passed);
    return name_columns(records, rows.data(), rows.subspan(1));
  }
  // Without a header, a short record of numbers is a faulty row rather than a title.
  const auto is_row = [&](const Record& record) {
    const bool may_be_sparse = options.missing || options.header || !has_text(record);
    return has_number(record) || (may_be_sparse && record.cells.size() == rows[0].cells.size());
  };
  const size_t first = std::ranges::find_if(above, is_row) - above.begin();
  rows = Rows(sample).subspan(first);
  if (first > 0 && !options.delimiter) check_title(sample[first - 1], rows, options, records);
  for (Record passed; first > 0 && records.line < rows[0].line;) records.next_or_blank(passed);
  return name_columns(records, nullptr, rows);
}

}  // namespace retape::detail::csv
