#pragma once

#include <cstdint>
#include <vector>

#include "gradcheck/column.h"

namespace retape::detail {

/// One derivative: a real number of the outputs by one of an input.
struct JacobianEntry {
  size_t input;
  int64_t real;
  int64_t output;
  double analytical;
  double numerical;
  double tolerance;
};

/// What a comparison of backward with finite differences found.
struct Findings {
  /// Judges one derivative, and counts it.
  Verdict add(const Probe& probe, JacobianColumn& column, size_t input, int64_t real,
              int64_t output, double analytical);

  bool is_clean() const { return failed == 0 && kinks == 0; }

  int64_t compared = 0;
  int64_t failed = 0;
  int64_t kinks = 0;
  int64_t unresolved = 0;
  bool saw_slope = false;            ///< whether anything that agrees is other than zero
  std::vector<JacobianEntry> worst;  ///< of the failures, worst first
  std::vector<JacobianEntry> at_kinks;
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
