#pragma once

#include <cstdint>

#include "retape/core/function_ref.h"
#include "retape/core/tensor.h"

namespace retape::detail {

/// The loss at some distance along a direction.
struct TrialPoint {
  double distance;
  double loss;
  double slope;  ///< the gradient's dot product with the direction
  Tensor grad;
};

/// Looks for a distance that meets the strong Wolfe conditions: it widens an interval until that
/// must hold one, then narrows it (Nocedal and Wright, algorithms 3.5 and 3.6). It gives up with
/// the best so far after `retries` trials beyond the first, or when the interval is narrower than
/// `resolution`.
TrialPoint strong_wolfe(FunctionRef<TrialPoint(double)> evaluate_at, const TrialPoint& origin,
                        double first_distance, int64_t retries, double resolution);

}  // namespace retape::detail
