#pragma once

#include <string>
#include <vector>

#include "options.h"

namespace bench {

/// Prints each row at once, since the next may take seconds.
class Table {
 public:
  using Row = std::vector<std::string>;

  Table(const Row& headings, const Options& options);
  Table(const Table&) = delete;
  Table& operator=(const Table&) = delete;
  ~Table();

  void add(const Row& row) const;

 private:
  std::vector<size_t> widths_;
  bool markdown_;
};

// The text of cells.

std::string duration(double seconds);
std::string mebibytes(double bytes);
std::string ratio(double value);

}  // namespace bench
