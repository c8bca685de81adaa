#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "options.h"

// Which workloads a report runs.

namespace bench {

/// "step.cnn" for "step.cnn/odd".
inline std::string_view original_of(std::string_view name) {
  return name.substr(0, name.find('/'));
}

inline bool is_original(std::string_view name) { return original_of(name) == name; }
inline bool is_variant(std::string_view name) { return !is_original(name); }
inline bool is_step(std::string_view name) {
  return name.starts_with("step.") && is_original(name);
}

/// The names of that kind which pass the filters. Throws if there is none.
inline std::vector<std::string> choose(const std::vector<std::string>& names,
                                       bool (*is_of_kind)(std::string_view),
                                       const Options& options) {
  std::vector<std::string> chosen;
  std::string all;
  for (const std::string& name : names) {
    if (!is_of_kind(name)) continue;
    all += " " + name;
    if (options.passes_filters(name)) chosen.push_back(name);
  }
  if (chosen.empty()) throw std::invalid_argument("no workload matches; this report has" + all);
  return chosen;
}

}  // namespace bench
