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

struct EmbeddingOptions {
  std::optional<int64_t> padding_idx = {};  ///< a row that gets no gradient
  std::optional<double> max_norm = {};      ///< longer rows that are read are rescaled in place
  double norm_type = 2;
  bool scale_grad_by_freq = false;
};

/// The rows of `weight` that `input` numbers.
RETAPE_API Tensor embedding(const Tensor& input, const Tensor& weight,
                            const EmbeddingOptions& options = {});

/// With -1, there is one class more than the largest in `input`.
RETAPE_API Tensor one_hot(const Tensor& input, int64_t num_classes = -1);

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
