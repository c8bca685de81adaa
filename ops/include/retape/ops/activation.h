#pragma once

#include <cstdint>

#include "retape/core/api.h"
#include "retape/core/tensor.h"

namespace retape {

struct LeakyReluOptions {
  double negative_slope = 0.01;
};

struct EluOptions {
  double alpha = 1;
};

enum class GeluApproximation : uint8_t { none, tanh };

struct GeluOptions {
  GeluApproximation approximate = GeluApproximation::none;
};

struct SoftplusOptions {
  double beta = 1;
  double threshold = 20;  ///< above which `beta * x` is taken as linear
};

struct HardtanhOptions {
  double min_val = -1;
  double max_val = 1;
};

inline Tensor relu(const Tensor& x) { return x.relu(); }
RETAPE_API Tensor relu6(const Tensor& x);
RETAPE_API Tensor leaky_relu(const Tensor& x, const LeakyReluOptions& options = {});
/// `weight` holds one slope, or one for each channel.
RETAPE_API Tensor prelu(const Tensor& x, const Tensor& weight);
RETAPE_API Tensor elu(const Tensor& x, const EluOptions& options = {});
RETAPE_API Tensor selu(const Tensor& x);
RETAPE_API Tensor gelu(const Tensor& x, const GeluOptions& options = {});
RETAPE_API Tensor silu(const Tensor& x);
RETAPE_API Tensor mish(const Tensor& x);
RETAPE_API Tensor softplus(const Tensor& x, const SoftplusOptions& options = {});
RETAPE_API Tensor hardtanh(const Tensor& x, const HardtanhOptions& options = {});
RETAPE_API Tensor hardswish(const Tensor& x);
RETAPE_API Tensor hardsigmoid(const Tensor& x);
RETAPE_API Tensor logsigmoid(const Tensor& x);
/// The first half of `dim` times the sigmoid of the second.
RETAPE_API Tensor glu(const Tensor& x, int64_t dim = -1);

// In place, as with PyTorch's inplace=True.
inline Tensor relu_(const Tensor& x) { return x.relu_(); }
RETAPE_API Tensor relu6_(const Tensor& x);
RETAPE_API Tensor leaky_relu_(const Tensor& x, const LeakyReluOptions& options = {});
RETAPE_API Tensor elu_(const Tensor& x, const EluOptions& options = {});
RETAPE_API Tensor selu_(const Tensor& x);
RETAPE_API Tensor silu_(const Tensor& x);
RETAPE_API Tensor mish_(const Tensor& x);
RETAPE_API Tensor hardtanh_(const Tensor& x, const HardtanhOptions& options = {});
RETAPE_API Tensor hardswish_(const Tensor& x);
RETAPE_API Tensor hardsigmoid_(const Tensor& x);

}  // namespace retape
