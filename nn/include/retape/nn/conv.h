#pragma once

#include <cstdint>
#include <optional>

#include "retape/nn/module.h"
#include "retape/ops/network.h"

namespace retape::nn {

struct Conv2dOptions {
  Size2 stride = 1;
  Size2 padding = 0;
  Size2 dilation = 1;
  int64_t groups = 1;
  bool bias = true;
  std::optional<Device> device = {};
  std::optional<DType> dtype = {};
};

/// rt::conv2d with its weights.
class RETAPE_API Conv2d : public Module {
 public:
  Conv2d(int64_t in_channels, int64_t out_channels, Size2 kernel_size,
         const Conv2dOptions& options = {});

  void members(Visitor& visitor) override;
  Tensor forward(const Tensor& input) const;
  Tensor operator()(const Tensor& input) const { return forward(input); }

  Tensor weight;  ///< (out_channels, in_channels / groups, height, width)
  Tensor bias;    ///< (out_channels), or undefined

 private:
  retape::Conv2dOptions geometry_;
};

}  // namespace retape::nn
