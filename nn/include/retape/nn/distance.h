#pragma once

#include "retape/nn/loss.h"
#include "retape/ops/network.h"

namespace retape::nn {

/// The layer of `pairwise_distance`.
struct RETAPE_API PairwiseDistance : detail::Loss<PairwiseDistanceOptions, pairwise_distance>,
                                     detail::WithClone<PairwiseDistance> {
  using Loss::Loss;
};

}  // namespace retape::nn
