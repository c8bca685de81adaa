#pragma once

#include <cstdint>
#include <optional>

#include "retape/nn/module.h"

namespace retape::nn {

struct LinearOptions {
  bool bias = true;
  std::optional<Device> device = {};
  std::optional<DType> dtype = {};
};

/// `input @ weight.t() + bias`
class RETAPE_API Linear : public Module {
 public:
  Linear(int64_t in_features, int64_t out_features, const LinearOptions& options = {});

  void members(Visitor& visitor) override;
  Tensor forward(const Tensor& input) const;
  Tensor operator()(const Tensor& input) const { return forward(input); }

  Tensor weight;  ///< (out_features, in_features)
  Tensor bias;    ///< (out_features), or undefined
};

}  // namespace retape::nn
