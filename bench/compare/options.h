#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace bench {

struct Options {
  std::vector<std::string> reports;  ///< by their flags, such as "--speed"
  std::vector<std::string> filters;
  std::string device = "cpu";
  std::string isa;  ///< empty for no cap
  int threads = 2;
  int rounds = 5;
  double seconds = 0.1;
  bool markdown = false;
  std::string chart;  ///< empty for none

  bool asks_for(std::string_view report) const;
  bool passes_filters(std::string_view workload) const;
};

extern const char* const usage;

Options parse(const std::vector<std::string>& arguments);

/// Hands the device and the instruction set to every process that is started later.
void set_environment(const Options& options);

}  // namespace bench
