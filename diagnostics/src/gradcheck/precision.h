#pragma once

#include <cmath>
#include <vector>

#include "retape/diagnostics/gradcheck.h"

namespace retape::detail {

/// The steps and tolerances of a check whose coarsest numbers are of one dtype.
struct Precision {
  Precision(DType coarsest, const GradcheckOptions& options);

  double tolerance(double numerical) const { return atol + rtol * std::abs(numerical); }

  /// Lowers the usual atol for a function whose gradients are no larger than `scale`. Otherwise any
  /// backward of a mean over many elements would pass.
  void scale_atol_to(double scale);

  DType dtype;
  double rounding = 0;  ///< the dtype's relative spacing
  double step = 0;
  bool step_is_given;
  double atol = 0;
  double least_atol = 0;
  double rtol = 0;
  double nondet_tol;
  double nudge = 0;  ///< how far from a kink the check is repeated

  /// Factors on `step` to try on a mismatch: a kink or a tight bend needs a shorter step, and
  /// rounding a longer one.
  std::vector<double> shorter;
  std::vector<double> longer;
};

/// The real dtype with fewer digits.
DType coarser(DType a, DType b);

}  // namespace retape::detail
