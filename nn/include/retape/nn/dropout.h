#pragma once

#include "retape/nn/activation.h"
#include "retape/ops/network.h"

namespace retape::nn {

/// In training, zeroes each element with probability `p` and scales the rest by 1 / (1 - p).
struct RETAPE_API Dropout : detail::LayerWith<InplaceOptions>, detail::WithClone<Dropout> {
  explicit Dropout(double probability = DropoutOptions().p, const InplaceOptions& options = {});
  std::string extra_repr() const override;
  Tensor forward(const Tensor& input) const override;

  double p;
};

/// Drops whole channels.
struct RETAPE_API Dropout2d : detail::LayerWith<InplaceOptions>, detail::WithClone<Dropout2d> {
  explicit Dropout2d(double probability = DropoutOptions().p, const InplaceOptions& options = {});
  std::string extra_repr() const override;
  Tensor forward(const Tensor& input) const override;

  double p;
};

}  // namespace retape::nn
