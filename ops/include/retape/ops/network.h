#pragma once

#include <cstdint>
#include <optional>

#include "retape/core/api.h"
#include "retape/core/tensor.h"
#include "retape/ops/activation.h"
#include "retape/ops/convolution.h"
#include "retape/ops/loss.h"
#include "retape/ops/normalization.h"
#include "retape/ops/pooling.h"
#include "retape/ops/resample.h"

// The ops of torch.nn.functional.

namespace retape {

/// `input @ weight.t() + bias`, where `weight` is (out features, in features).
RETAPE_API Tensor linear(const Tensor& input, const Tensor& weight, const Tensor& bias = {});

/// For each output feature k, `input1 @ weight[k] @ input2 + bias[k]` along the inputs' last dims.
RETAPE_API Tensor bilinear(const Tensor& input1, const Tensor& input2, const Tensor& weight,
                           const Tensor& bias = {});

struct EmbeddingOptions {
  std::optional<int64_t> padding_idx = {};  ///< a row that gets no gradient
  std::optional<double> max_norm = {};      ///< longer rows that are read are rescaled in place
  double norm_type = 2;
  bool scale_grad_by_freq = false;
};

/// The rows of `weight` that `input` numbers.
RETAPE_API Tensor embedding(const Tensor& input, const Tensor& weight,
                            const EmbeddingOptions& options = {});

enum class EmbeddingBagMode : uint8_t { sum, mean, max };

struct EmbeddingBagOptions {
  std::optional<double> max_norm = {};  ///< longer rows that are read are rescaled in place
  double norm_type = 2;
  bool scale_grad_by_freq = false;
  EmbeddingBagMode mode = EmbeddingBagMode::mean;
  Tensor per_sample_weights = {};           ///< for a sum: a factor for each index
  bool include_last_offset = false;         ///< `offsets` also says where the last bag ends
  std::optional<int64_t> padding_idx = {};  ///< an index that is left out of its bag
};

/// Reduces each bag of the rows of `weight` to one row, which is zeros for an empty bag. A bag is a
/// row of a 2-d `input`, or the part of a 1-d one from one of `offsets` to the next.
RETAPE_API Tensor embedding_bag(const Tensor& input, const Tensor& weight,
                                const Tensor& offsets = {},
                                const EmbeddingBagOptions& options = {});

/// With -1, there is one class more than the largest in `input`.
RETAPE_API Tensor one_hot(const Tensor& input, int64_t num_classes = -1);

struct PairwiseDistanceOptions {
  double p = 2;
  double eps = 1e-6;  ///< added to each difference
  bool keepdim = false;
};

/// The p-norm of `x1 - x2` along the last dim.
RETAPE_API Tensor pairwise_distance(const Tensor& x1, const Tensor& x2,
                                    const PairwiseDistanceOptions& options = {});

/// The p-norm distances of a matrix's rows to all later ones: (0, 1), (0, 2), ..., (1, 2) and so
/// on.
RETAPE_API Tensor pdist(const Tensor& input, double p = 2);

struct DropoutOptions {
  double p = 0.5;
  bool training = true;
  bool inplace = false;
};

RETAPE_API Tensor dropout(const Tensor& input, const DropoutOptions& options = {});
/// Drops whole channels.
RETAPE_API Tensor dropout2d(const Tensor& input, const DropoutOptions& options = {});

struct AttentionOptions {
  Tensor attn_mask = {};  ///< bool, true where a key takes part; or numbers added to the scores
  double dropout_p = 0;
  bool is_causal = false;
  std::optional<double> scale = {};  ///< 1 / sqrt(features) if not given
  bool enable_gqa = false;           ///< several query heads share a key and value head
};

/// `softmax(query @ key.mT() * scale + mask) @ value`, each as (..., positions, features).
RETAPE_API Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key,
                                               const Tensor& value,
                                               const AttentionOptions& options = {});

}  // namespace retape
