#pragma once

#include <cstdint>
#include <optional>
#include <type_traits>
#include <utility>

#include "retape/core/callback.h"
#include "retape/nn/attention.h"
#include "retape/nn/detail/with_call.h"
#include "retape/nn/dropout.h"
#include "retape/nn/module_list.h"
#include "retape/nn/normalization.h"

namespace retape::nn {

/// "relu", "gelu", a function from one tensor to another, or a layer without parameters.
class RETAPE_API Activation {
 public:
  Activation(const char* name);

  template <class F>
    requires(!std::is_same_v<F, Activation> && std::is_invocable_r_v<Tensor, F&, const Tensor&>)
  Activation(F function) {
    if constexpr (std::is_base_of_v<Module, F>) check_stateless(function);
    function_ = std::move(function);
  }

  Tensor operator()(const Tensor& input) const { return function_(input); }

 private:
  static void check_stateless(const Module& layer);

  Callback<Tensor(const Tensor&)> function_;
};

struct TransformerEncoderLayerOptions {
  int64_t dim_feedforward = 2048;
  double dropout = 0.1;
  Activation activation = "relu";
  double layer_norm_eps = LayerNormOptions().eps;
  bool batch_first = false;
  bool norm_first = false;
  bool bias = true;
  std::optional<Device> device = {};
  std::optional<DType> dtype = {};
};

/// The masks are MultiheadAttention's attn_mask and key_padding_mask.
struct EncodeOptions {
  Tensor src_mask = {};
  Tensor src_key_padding_mask = {};
  bool is_causal = false;
};

/// Self-attention and then a two-layer MLP, each with a residual connection and a norm.
class RETAPE_API TransformerEncoderLayer
    : public detail::ClonableModule,
      public detail::WithClone<TransformerEncoderLayer>,
      public detail::WithCall<TransformerEncoderLayer, EncodeOptions> {
 public:
  TransformerEncoderLayer(int64_t d_model, int64_t nhead,
                          const TransformerEncoderLayerOptions& options = {});

  void members(Visitor& visitor) override;
  Tensor forward(const Tensor& src, const EncodeOptions& options = {}) const;
  using WithCall::operator();

  MultiheadAttention self_attn;
  Linear linear1;
  Dropout dropout;
  Linear linear2;
  LayerNorm norm1;
  LayerNorm norm2;
  Dropout dropout1;
  Dropout dropout2;
  Activation activation;
  bool norm_first;
};

/// Copies of one layer, which all start with its weights as in PyTorch, and an optional last norm.
class RETAPE_API TransformerEncoder : public detail::ClonableModule,
                                      public detail::WithClone<TransformerEncoder>,
                                      public detail::WithCall<TransformerEncoder, EncodeOptions> {
 public:
  TransformerEncoder(const TransformerEncoderLayer& encoder_layer, int64_t num_layers,
                     std::optional<LayerNorm> last_norm = {});

  void members(Visitor& visitor) override;
  Tensor forward(const Tensor& src, const EncodeOptions& options = {}) const;
  using WithCall::operator();

  ModuleList<TransformerEncoderLayer> layers;
  std::optional<LayerNorm> norm;
};

using TransformerDecoderLayerOptions = TransformerEncoderLayerOptions;

/// Those with `tgt` are for the self-attention, and those with `memory` for the other.
struct DecodeOptions {
  Tensor tgt_mask = {};
  Tensor memory_mask = {};
  Tensor tgt_key_padding_mask = {};
  Tensor memory_key_padding_mask = {};
  bool tgt_is_causal = false;
  bool memory_is_causal = false;
};

/// Self-attention, attention to `memory`, which is an encoder's output, and then a two-layer MLP.
class RETAPE_API TransformerDecoderLayer
    : public detail::ClonableModule,
      public detail::WithClone<TransformerDecoderLayer>,
      public detail::WithPairCall<TransformerDecoderLayer, DecodeOptions> {
 public:
  TransformerDecoderLayer(int64_t d_model, int64_t nhead,
                          const TransformerDecoderLayerOptions& options = {});

  void members(Visitor& visitor) override;
  Tensor forward(const Tensor& tgt, const Tensor& memory, const DecodeOptions& options = {}) const;
  using WithPairCall::operator();

  MultiheadAttention self_attn;
  MultiheadAttention multihead_attn;
  Linear linear1;
  Dropout dropout;
  Linear linear2;
  LayerNorm norm1;
  LayerNorm norm2;
  LayerNorm norm3;
  Dropout dropout1;
  Dropout dropout2;
  Dropout dropout3;
  Activation activation;
  bool norm_first;
};

/// Copies of one layer, which all start with its weights as in PyTorch, and an optional last norm.
class RETAPE_API TransformerDecoder
    : public detail::ClonableModule,
      public detail::WithClone<TransformerDecoder>,
      public detail::WithPairCall<TransformerDecoder, DecodeOptions> {
 public:
  TransformerDecoder(const TransformerDecoderLayer& decoder_layer, int64_t num_layers,
                     std::optional<LayerNorm> last_norm = {});

  void members(Visitor& visitor) override;
  Tensor forward(const Tensor& tgt, const Tensor& memory, const DecodeOptions& options = {}) const;
  using WithPairCall::operator();

  ModuleList<TransformerDecoderLayer> layers;
  std::optional<LayerNorm> norm;
};

struct TransformerOptions {
  int64_t num_encoder_layers = 6;
  int64_t num_decoder_layers = 6;
  int64_t dim_feedforward = 2048;
  double dropout = 0.1;
  Activation activation = "relu";
  double layer_norm_eps = LayerNormOptions().eps;
  bool batch_first = false;
  bool norm_first = false;
  bool bias = true;
  std::optional<Device> device = {};
  std::optional<DType> dtype = {};
};

/// The fields of EncodeOptions and DecodeOptions, in PyTorch's order.
struct TransformOptions {
  Tensor src_mask = {};
  Tensor tgt_mask = {};
  Tensor memory_mask = {};
  Tensor src_key_padding_mask = {};
  Tensor tgt_key_padding_mask = {};
  Tensor memory_key_padding_mask = {};
  bool src_is_causal = false;
  bool tgt_is_causal = false;
  bool memory_is_causal = false;
};

/// An encoder and a decoder, each with a last norm. Every matrix gets first values of its own, from
/// init::xavier_uniform_.
class RETAPE_API Transformer : public detail::ClonableModule,
                               public detail::WithClone<Transformer>,
                               public detail::WithPairCall<Transformer, TransformOptions> {
 public:
  explicit Transformer(int64_t d_model = 512, int64_t nhead = 8,
                       const TransformerOptions& options = {});

  void members(Visitor& visitor) override;
  Tensor forward(const Tensor& src, const Tensor& tgt, const TransformOptions& options = {}) const;
  using WithPairCall::operator();

  /// A (sz, sz) mask that hides later keys: minus infinity above the diagonal, and zero elsewhere.
  static Tensor generate_square_subsequent_mask(int64_t sz, const TensorOptions& options = {});

  TransformerEncoder encoder;
  TransformerDecoder decoder;
};

}  // namespace retape::nn
