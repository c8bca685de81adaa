#pragma once

#include <cstdint>

#include "retape/core/api.h"
#include "retape/core/tensor.h"

namespace retape {

/// What a loss does with its values for single samples.
enum class Reduction : uint8_t {
  none,
  mean,
  sum,
  batchmean,  ///< the sum over the size of the first dim; for kl_div alone
};

struct CrossEntropyOptions {
  Tensor weight = {};  ///< one for each class
  int64_t ignore_index = -100;
  Reduction reduction = Reduction::mean;
  double label_smoothing = 0;
};

/// `input` holds logits as (classes), (batch, classes) or (batch, classes, ...). `target` holds the
/// int64 number of each sample's class, or probabilities in the shape of `input`.
RETAPE_API Tensor cross_entropy(const Tensor& input, const Tensor& target,
                                const CrossEntropyOptions& options = {});

struct NllLossOptions {
  Tensor weight = {};  ///< one for each class
  int64_t ignore_index = -100;
  Reduction reduction = Reduction::mean;
};

/// `input` holds log-probabilities.
RETAPE_API Tensor nll_loss(const Tensor& input, const Tensor& target,
                           const NllLossOptions& options = {});

struct LossOptions {
  Reduction reduction = Reduction::mean;
  Tensor weight = {};  ///< one for each element
};

RETAPE_API Tensor mse_loss(const Tensor& input, const Tensor& target,
                           const LossOptions& options = {});
RETAPE_API Tensor l1_loss(const Tensor& input, const Tensor& target,
                          const LossOptions& options = {});

struct SmoothL1LossOptions {
  Reduction reduction = Reduction::mean;
  double beta = 1;
};

RETAPE_API Tensor smooth_l1_loss(const Tensor& input, const Tensor& target,
                                 const SmoothL1LossOptions& options = {});

struct HuberLossOptions {
  Reduction reduction = Reduction::mean;
  double delta = 1;
  Tensor weight = {};  ///< one for each element
};

RETAPE_API Tensor huber_loss(const Tensor& input, const Tensor& target,
                             const HuberLossOptions& options = {});

struct BinaryCrossEntropyOptions {
  Tensor weight = {};
  Reduction reduction = Reduction::mean;
};

/// `input` holds probabilities.
RETAPE_API Tensor binary_cross_entropy(const Tensor& input, const Tensor& target,
                                       const BinaryCrossEntropyOptions& options = {});

struct BinaryCrossEntropyWithLogitsOptions {
  Tensor weight = {};
  Reduction reduction = Reduction::mean;
  Tensor pos_weight = {};
};

RETAPE_API Tensor
binary_cross_entropy_with_logits(const Tensor& input, const Tensor& target,
                                 const BinaryCrossEntropyWithLogitsOptions& options = {});

struct KlDivOptions {
  Reduction reduction = Reduction::mean;
  bool log_target = false;
};

/// `input` holds log-probabilities.
RETAPE_API Tensor kl_div(const Tensor& input, const Tensor& target,
                         const KlDivOptions& options = {});

}  // namespace retape
