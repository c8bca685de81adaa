#pragma once

#include <cstdint>
#include <optional>

#include "retape/nn/linear.h"

namespace retape {
namespace detail {

struct AttentionWeights {
  /// The next three stacked, if keys and values have embed_dim features. Those are then undefined.
  Tensor in_proj_weight;
  Tensor q_proj_weight;
  Tensor k_proj_weight;
  Tensor v_proj_weight;
  Tensor in_proj_bias;  ///< (3 * embed_dim), or undefined
  Tensor bias_k;        ///< with add_bias_kv, a learnt key and value after the last position
  Tensor bias_v;
};

struct AttentionSettings {
  int64_t num_heads = 1;
  double dropout = 0;
  bool add_zero_attn = false;
  bool batch_first = false;
};

}  // namespace detail

namespace nn {

struct MultiheadAttentionOptions {
  double dropout = 0;
  bool bias = true;
  bool add_bias_kv = false;
  bool add_zero_attn = false;
  std::optional<int64_t> kdim = {};  ///< embed_dim if not given
  std::optional<int64_t> vdim = {};  ///< likewise
  bool batch_first = false;
  std::optional<Device> device = {};
  std::optional<DType> dtype = {};
};

/// A mask holds numbers to add to the scores, or bools that are true where a key is hidden. That is
/// the opposite of scaled_dot_product_attention's, as in PyTorch.
struct AttendOptions {
  Tensor key_padding_mask = {};  ///< (batch, keys)
  bool need_weights = true;      ///< without them, memory grows only in step with the sequence
  Tensor attn_mask = {};         ///< (queries, keys) or (batch * heads, queries, keys)
  bool average_attn_weights = true;
  bool is_causal = false;  ///< hides later keys; an attn_mask, if given, must do just that
};

struct AttentionResult {
  Tensor output;
  Tensor weights;  ///< (batch, queries, keys), (batch, heads, queries, keys) or undefined
};

/// Its inputs are (positions, batch, features), (batch, positions, features) with batch_first, or
/// (positions, features).
class RETAPE_API MultiheadAttention : public detail::ClonableModule,
                                      public detail::AttentionWeights,
                                      public detail::AttentionSettings,
                                      public detail::WithClone<MultiheadAttention> {
 public:
  MultiheadAttention(int64_t embed_dim, int64_t heads,
                     const MultiheadAttentionOptions& options = {});

  void members(Visitor& visitor) override;
  AttentionResult forward(const Tensor& query, const Tensor& key, const Tensor& value,
                          const AttendOptions& options = {}) const;
  AttentionResult operator()(const Tensor& query, const Tensor& key, const Tensor& value,
                             const AttendOptions& options = {}) const {
    detail::check_callable(*this);
    return forward(query, key, value, options);
  }
  void reset_parameters();

  Linear out_proj;
};

}  // namespace nn
}  // namespace retape
