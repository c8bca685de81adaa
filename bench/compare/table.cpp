#include "table.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>

namespace bench {
namespace {

constexpr size_t name_width = 27;
constexpr size_t figure_width = 12;

}  // namespace

Table::Table(const Row& headings, const Options& options) : markdown_(options.markdown) {
  for (const std::string& heading : headings) {
    widths_.push_back(widths_.empty() ? name_width : std::max(figure_width, heading.size()));
  }
  add(headings);
  if (!markdown_) return;
  fmt::print("|---|");
  for (size_t column = 1; column < widths_.size(); ++column) fmt::print("--:|");
  fmt::print("\n");
}

Table::~Table() { std::puts(""); }

void Table::add(const Row& row) const {
  std::string line = markdown_ ? "|" : "";
  for (size_t column = 0; column < widths_.size(); ++column) {
    const std::string cell = column < row.size() ? row[column] : "";
    if (markdown_) {
      line += cell.empty() ? " |" : fmt::format(" {} |", cell);
    } else if (column == 0) {
      line += fmt::format("{:<{}}", cell, widths_[column]);
    } else {
      line += fmt::format("  {:>{}}", cell, widths_[column]);
    }
  }
  fmt::print("{}\n", line.substr(0, line.find_last_not_of(' ') + 1));
  std::fflush(stdout);
}

std::string duration(double seconds) {
  if (seconds < 0.9995e-6) return fmt::format("{:.3g} ns", seconds * 1e9);
  if (seconds < 0.9995e-3) return fmt::format("{:.3g} µs", seconds * 1e6);
  if (seconds < 0.9995) return fmt::format("{:.3g} ms", seconds * 1e3);
  return fmt::format("{:.{}f} s", seconds, seconds < 10 ? 2 : 1);
}

std::string mebibytes(double bytes) { return fmt::format("{:.1f} MiB", bytes / (1 << 20)); }

std::string ratio(double value) { return fmt::format("{:.{}f}", value, value < 10 ? 2 : 1); }

}  // namespace bench
