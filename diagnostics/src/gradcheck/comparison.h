#pragma once

#include <cstdint>
#include <set>
#include <utility>
#include <vector>

#include "gradcheck/column.h"

namespace retape::detail {

/// One derivative: a real number of the outputs by one of an input.
struct JacobianEntry {
  size_t input;
  int64_t real;
  int64_t output;
  double analytical;
  Estimate numerical;
  int rung;  ///< at which that was taken
  double tolerance;
};

/// How many derivatives met each end. No derivative is counted twice.
struct Counts {
  int64_t agreed = 0;
  int64_t failed = 0;
  int64_t kinks = 0;
  int64_t unjudged = 0;
};

/// What a comparison of backward with finite differences found.
struct Findings {
  explicit Findings(const Probe& probe)
      : precision(probe.precision), by_input(probe.test_case.point.size()) {}

  void add(size_t input, int64_t real, int64_t output, double analytical,
           const Judgement& judgement);

  Counts total() const;
  bool is_clean() const { return worst.empty() && at_kinks.empty(); }

  Precision precision;
  std::vector<Counts> by_input;
  std::set<std::pair<size_t, int64_t>> at_kinks;  ///< inputs, and real numbers in them
  std::vector<JacobianEntry> worst;               ///< of the failures, worst first
};

/// Every derivative: two calls for each input element, and a backward for each output element.
Findings compare_fully(const Probe& probe);

/// One random projection for each input. Where one disagrees, bisection finds a derivative to
/// judge.
Findings compare_projections(const Probe& probe);

inline Findings compare(const Probe& probe, bool fast_mode) {
  return fast_mode ? compare_projections(probe) : compare_fully(probe);
}

GradcheckMismatch described(const Probe& probe, const JacobianEntry& entry);

}  // namespace retape::detail
