#pragma once

#include "retape/ops/loss.h"

namespace retape::detail {

inline void check_reduction(const char* op, Reduction reduction) {
  RETAPE_CHECK(reduction != Reduction::batchmean, ValueError,
               "{}: the reduction batchmean is for kl_div alone; use none, mean or sum", op);
}

inline Tensor reduce_losses(const Tensor& losses, Reduction reduction) {
  if (reduction == Reduction::none) return losses;
  return reduction == Reduction::mean ? losses.mean() : losses.sum();
}

}  // namespace retape::detail
