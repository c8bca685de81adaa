#pragma once

#include <algorithm>
#include <cmath>
#include <optional>

#include "retape/diagnostics/gradcheck.h"

namespace retape::detail {

/// The steps and tolerances of a check whose coarsest numbers are of one dtype. Only what the
/// caller gave has units; everything else is a ratio.
struct Precision {
  Precision(DType coarsest, const GradcheckOptions& options);

  /// How far backward may be from an exact derivative.
  double tolerance(double derivative) const {
    return atol.value_or(0) + rtol * std::abs(derivative);
  }

  /// The largest error with which a difference still counts as a measurement.
  double resolution(double derivative) const {
    return std::max(tolerance(derivative), usual_rtol * std::abs(derivative));
  }

  /// About the distance from `value` to the next number.
  double spacing_at(double value) const { return rounding * (std::abs(value) + least_normal); }

  DType dtype;
  double rounding;  ///< the dtype's relative spacing
  double least_normal;
  double largest;

  std::optional<double> eps;
  std::optional<double> atol;
  double nondet_tol;
  double rtol = 0;
  double usual_rtol = 0;

  double first_step = 0;  ///< as a share of an element's size
  double growth = 4;      ///< from one step to the next
  double nudge = 0;       ///< how far from a kink the check is repeated, as such a share too
};

/// The real dtype with fewer digits.
DType coarser(DType a, DType b);

/// The nearest value that the real part of `dtype` holds.
double rounded_to(DType dtype, double value);

/// The usual relative tolerance for two computations of the same thing in one real dtype.
inline double rounding_share(DType dtype) {
  if (dtype == float64) return 1e-9;
  return dtype == float32 ? 1e-4 : 0.05;
}

}  // namespace retape::detail
