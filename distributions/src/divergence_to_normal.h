#pragma once

#include "parameters.h"
#include "retape/distributions/normal.h"

namespace retape::detail {

/// It takes only the entropy and two moments of p. Dividing first keeps the squares in range.
inline Tensor divergence_to_normal(const distributions::Distribution& p,
                                   const distributions::Normal& q) {
  const Tensor mean_square =
      (p.stddev() / q.scale()).square() + ((p.mean() - q.loc()) / q.scale()).square();
  return 0.5 * mean_square + q.scale().log() + log_sqrt_two_pi - p.entropy();
}

}  // namespace retape::detail
