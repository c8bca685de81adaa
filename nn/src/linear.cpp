#include "retape/nn/linear.h"

#include "parameter.h"
#include "retape/ops/network.h"

namespace retape::nn {

Linear::Linear(int64_t in_features, int64_t out_features, const LinearOptions& options) {
  RETAPE_CHECK(in_features >= 0 && out_features >= 0, ShapeError,
               "Linear: feature counts cannot be negative, got {} and {}", in_features,
               out_features);
  const TensorOptions type{.dtype = options.dtype, .device = options.device};
  weight = detail::make_parameter("Linear", {out_features, in_features}, in_features, type);
  if (options.bias) bias = detail::make_parameter("Linear", out_features, in_features, type);
}

void Linear::members(Visitor& visitor) {
  visitor("weight", weight);
  visitor("bias", bias);
}

Tensor Linear::forward(const Tensor& input) const { return linear(input, weight, bias); }

}  // namespace retape::nn
