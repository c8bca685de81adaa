#pragma once

#include <cstdint>
#include <optional>

#include "retape/core/api.h"
#include "retape/core/tensor.h"

namespace retape::nn {

/// What follows a layer. `linear` stands for nothing.
enum class Nonlinearity : uint8_t { linear, sigmoid, tanh, relu, leaky_relu, selu };

// Each function overwrites a tensor, off the tape, and returns it. A weight is (outputs, inputs,
// kernel sizes), and its fan in and fan out are its inputs and outputs times the kernel's size.
namespace init {

enum class FanMode : uint8_t { fan_in, fan_out };

struct GainOptions {
  double gain = 1;
  Generator* generator = nullptr;  ///< the default generator if null
};

struct KaimingOptions {
  double a = 0;  ///< leaky_relu's slope
  FanMode mode = FanMode::fan_in;
  Nonlinearity nonlinearity = Nonlinearity::leaky_relu;
  Generator* generator = nullptr;  ///< the default generator if null
};

struct TruncNormalOptions {
  double mean = 0;
  double std = 1;
  double a = -2;                   ///< the least value itself, not a number of deviations
  double b = 2;                    ///< the greatest
  Generator* generator = nullptr;  ///< the default generator if null
};

struct SparseOptions {
  double std = 0.01;
  Generator* generator = nullptr;  ///< the default generator if null
};

/// The factor on a weight's deviation that makes up for a nonlinearity. `param` is leaky_relu's
/// slope, 0.01 if not given.
RETAPE_API double calculate_gain(Nonlinearity nonlinearity, std::optional<double> param = {});

RETAPE_API Tensor constant_(const Tensor& tensor, const Scalar& value);
RETAPE_API Tensor zeros_(const Tensor& tensor);
RETAPE_API Tensor ones_(const Tensor& tensor);
RETAPE_API Tensor eye_(const Tensor& tensor);
/// The weight of a convolution that passes its input on.
RETAPE_API Tensor dirac_(const Tensor& tensor, int64_t groups = 1);

RETAPE_API Tensor uniform_(const Tensor& tensor, double a = 0, double b = 1,
                           const GeneratorOptions& options = {});
RETAPE_API Tensor normal_(const Tensor& tensor, double mean = 0, double std = 1,
                          const GeneratorOptions& options = {});
RETAPE_API Tensor trunc_normal_(const Tensor& tensor, const TruncNormalOptions& options = {});

/// With a variance of 2 gain² / (fan in + fan out).
RETAPE_API Tensor xavier_uniform_(const Tensor& tensor, const GainOptions& options = {});
RETAPE_API Tensor xavier_normal_(const Tensor& tensor, const GainOptions& options = {});

/// With a variance of gain² / fan.
RETAPE_API Tensor kaiming_uniform_(const Tensor& tensor, const KaimingOptions& options = {});
RETAPE_API Tensor kaiming_normal_(const Tensor& tensor, const KaimingOptions& options = {});

/// With the dims after the first as one, the rows or the columns, whichever are fewer, are
/// orthogonal and of length `gain`.
RETAPE_API Tensor orthogonal_(const Tensor& tensor, const GainOptions& options = {});

/// A normal matrix, with the fraction `sparsity` of each column zero.
RETAPE_API Tensor sparse_(const Tensor& tensor, double sparsity, const SparseOptions& options = {});

}  // namespace init
}  // namespace retape::nn
