#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "command_line.h"

namespace bench {

/// Which reports to run.
struct Reports {
  bool speed = false;
  bool compiled = false;
  bool card = false;
  bool launches = false;
  bool lightness = false;
  bool variants = false;
  bool growth = false;
  bool busy = false;
  bool python = false;
  bool transforms = false;
  bool clean_build = false;

  bool operator==(const Reports&) const = default;
};

struct Options {
  Reports reports;
  std::vector<std::string> filters;
  std::string device = "cpu";
  std::string isa;  ///< empty for no cap
  int64_t threads = 2;
  int64_t rounds = 5;
  double seconds = 0.1;
  int64_t limit = 120;  ///< in seconds, for a process of --card or --launches
  bool markdown = false;
  std::string chart;  ///< empty for none

  void add_to(cli::Flags& flags);
  /// Chooses the default reports if none was asked for. Throws cli::UsageError if the options do
  /// not go together.
  void validate();

  bool passes_filters(std::string_view workload) const;
};

/// Hands the device and the instruction set to every process that is started later.
void set_environment(const Options& options);

}  // namespace bench
