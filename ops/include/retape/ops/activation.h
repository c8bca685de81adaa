#pragma once

#include <cstdint>
#include <optional>

#include "retape/core/api.h"
#include "retape/core/tensor.h"

namespace retape {

struct LeakyReluOptions {
  double negative_slope = 0.01;
};

struct EluOptions {
  double alpha = 1;
};

struct CeluOptions {
  double alpha = 1;
};

struct SoftshrinkOptions {
  double lambd = 0.5;
};

struct GumbelSoftmaxOptions {
  double tau = 1;      ///< the temperature
  bool hard = false;   ///< gives one-hot values, with the gradient of the soft ones
  double eps = 1e-10;  ///< the least uniform number that the noise is made from
  int64_t dim = -1;
  Generator* generator = nullptr;  ///< the default generator if null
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
/// `x` above zero, and below it `alpha * (exp(x / alpha) - 1)`.
RETAPE_API Tensor celu(const Tensor& x, const CeluOptions& options = {});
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
/// `x / (1 + abs(x))`
RETAPE_API Tensor softsign(const Tensor& x);
/// Moves each element towards zero by `lambd`, but not past it.
RETAPE_API Tensor softshrink(const Tensor& x, const SoftshrinkOptions& options = {});
/// Replaces the elements that are at most `limit` by `value`.
RETAPE_API Tensor threshold(const Tensor& x, const Scalar& limit, const Scalar& value);
/// The softmax of `-x`.
RETAPE_API Tensor softmin(const Tensor& x, int64_t dim, const DTypeOptions& options = {});
/// A differentiable draw of a class: the softmax of the logits plus Gumbel noise, over `tau`.
RETAPE_API Tensor gumbel_softmax(const Tensor& logits, const GumbelSoftmaxOptions& options = {});

// In place, as with PyTorch's inplace=True.
inline Tensor relu_(const Tensor& x) { return x.relu_(); }
RETAPE_API Tensor relu6_(const Tensor& x);
RETAPE_API Tensor leaky_relu_(const Tensor& x, const LeakyReluOptions& options = {});
RETAPE_API Tensor elu_(const Tensor& x, const EluOptions& options = {});
RETAPE_API Tensor celu_(const Tensor& x, const CeluOptions& options = {});
RETAPE_API Tensor selu_(const Tensor& x);
RETAPE_API Tensor silu_(const Tensor& x);
RETAPE_API Tensor mish_(const Tensor& x);
RETAPE_API Tensor hardtanh_(const Tensor& x, const HardtanhOptions& options = {});
RETAPE_API Tensor hardswish_(const Tensor& x);
RETAPE_API Tensor hardsigmoid_(const Tensor& x);
RETAPE_API Tensor threshold_(const Tensor& x, const Scalar& limit, const Scalar& value);

namespace detail {
/// `dim` if it is given, and otherwise the last of one or two dims. With more there is no telling
/// which is meant, so it throws ShapeError.
RETAPE_API int64_t softmax_dim(const char* op, const Tensor& x, std::optional<int64_t> dim);
}  // namespace detail

}  // namespace retape
