#pragma once

#include <cstdint>
#include <optional>

#include "retape/core/api.h"
#include "retape/core/tensor.h"

namespace retape {

struct BatchNormOptions {
  bool training = false;  ///< use the batch's statistics, and update the running ones in place
  double momentum = 0.1;
  double eps = 1e-5;
};

/// The running statistics may be absent in training.
RETAPE_API Tensor batch_norm(const Tensor& input, const Tensor& running_mean,
                             const Tensor& running_var, const Tensor& weight = {},
                             const Tensor& bias = {}, const BatchNormOptions& options = {});

struct InstanceNormOptions {
  bool use_input_stats = true;
  double momentum = 0.1;
  double eps = 1e-5;
};

RETAPE_API Tensor instance_norm(const Tensor& input, const Tensor& running_mean = {},
                                const Tensor& running_var = {}, const Tensor& weight = {},
                                const Tensor& bias = {}, const InstanceNormOptions& options = {});

struct LayerNormOptions {
  double eps = 1e-5;
};

/// Over the last dims, whose sizes must be `normalized_shape`.
RETAPE_API Tensor layer_norm(const Tensor& input, const Shape& normalized_shape,
                             const Tensor& weight = {}, const Tensor& bias = {},
                             const LayerNormOptions& options = {});

struct GroupNormOptions {
  double eps = 1e-5;
};

RETAPE_API Tensor group_norm(const Tensor& input, int64_t num_groups, const Tensor& weight = {},
                             const Tensor& bias = {}, const GroupNormOptions& options = {});

struct RmsNormOptions {
  std::optional<double> eps = {};  ///< the machine epsilon if not given
};

RETAPE_API Tensor rms_norm(const Tensor& input, const Shape& normalized_shape,
                           const Tensor& weight = {}, const RmsNormOptions& options = {});

struct NormalizeOptions {
  double eps = 1e-12;
};

/// Divides by the p-norm along `dim`.
RETAPE_API Tensor normalize(const Tensor& input, double p = 2, const Dims& dim = 1,
                            const NormalizeOptions& options = {});

struct CosineSimilarityOptions {
  double eps = 1e-8;
};

RETAPE_API Tensor cosine_similarity(const Tensor& x1, const Tensor& x2, int64_t dim = 1,
                                    const CosineSimilarityOptions& options = {});

}  // namespace retape
