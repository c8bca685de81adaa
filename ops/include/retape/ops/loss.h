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

struct GaussianNllLossOptions {
  bool full = false;  ///< adds the constant `log(2 pi) / 2`
  double eps = 1e-6;  ///< a smaller variance is raised to this, and keeps its gradient
  Reduction reduction = Reduction::mean;
};

/// Minus the log-likelihood of `target` under a normal distribution with the mean `input`. `var` is
/// a number, has the input's shape without its last dim, or has all its dims and broadcasts to it.
RETAPE_API Tensor gaussian_nll_loss(const Tensor& input, const Tensor& target, const Operand& var,
                                    const GaussianNllLossOptions& options = {});

struct PoissonNllLossOptions {
  bool log_input = true;  ///< whether the input is the logarithm of the rate
  bool full = false;      ///< adds Stirling's approximation of `log(target!)`
  double eps = 1e-8;      ///< added to a rate before its logarithm is taken
  Reduction reduction = Reduction::mean;
};

/// Minus the log-likelihood of the counts in `target` under a Poisson distribution.
RETAPE_API Tensor poisson_nll_loss(const Tensor& input, const Tensor& target,
                                   const PoissonNllLossOptions& options = {});

struct MarginLossOptions {
  double margin = 0;
  Reduction reduction = Reduction::mean;
};

/// For each pair of rows, one minus their cosine if `target` is 1, and what that cosine has above
/// the margin if it is -1. Any other target gives zero.
RETAPE_API Tensor cosine_embedding_loss(const Tensor& input1, const Tensor& input2,
                                        const Tensor& target,
                                        const MarginLossOptions& options = {});

/// `max(0, margin - target * (input1 - input2))`, where `target` is 1 if `input1` should rank
/// higher and -1 if `input2` should.
RETAPE_API Tensor margin_ranking_loss(const Tensor& input1, const Tensor& input2,
                                      const Tensor& target, const MarginLossOptions& options = {});

struct TripletMarginLossOptions {
  double margin = 1;
  double p = 2;
  double eps = 1e-6;
  bool swap = false;  ///< measures the negative from the positive if that is nearer than the anchor
  Reduction reduction = Reduction::mean;
};

/// By how much each anchor misses being nearer to its positive than to its negative by the margin.
RETAPE_API Tensor triplet_margin_loss(const Tensor& anchor, const Tensor& positive,
                                      const Tensor& negative,
                                      const TripletMarginLossOptions& options = {});

struct CtcLossOptions {
  int64_t blank = 0;
  Reduction reduction = Reduction::mean;  ///< a mean first divides by each target's length
  bool zero_infinity = false;             ///< gives 0 for a target that its input cannot spell
};

/// Connectionist temporal classification: minus the logarithm of the total probability of all
/// alignments of each target. `log_probs` is (time, batch, classes) or (time, classes). `targets`
/// has a padded row for each sample, or all targets end to end. The lengths may be on any device.
/// The gradient is the true one, whether `log_probs` is normalised or not, and is zero for a sample
/// whose loss is infinite.
RETAPE_API Tensor ctc_loss(const Tensor& log_probs, const Tensor& targets,
                           const Tensor& input_lengths, const Tensor& target_lengths,
                           const CtcLossOptions& options = {});

}  // namespace retape
