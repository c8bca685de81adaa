#pragma once

#include "retape/tensor.h"

// Functions of a Dirichlet's concentrations, which lie along the last dim.

namespace retape::detail {

/// The logarithm of the multivariate beta function, which normalises the density.
inline Tensor log_beta(const Tensor& concentration) {
  return concentration.lgamma().sum(-1) - concentration.sum(-1).lgamma();
}

/// The mean of each share's logarithm.
inline Tensor mean_log_shares(const Tensor& concentration) {
  return concentration.digamma() - concentration.sum(-1, {true}).digamma();
}

}  // namespace retape::detail
