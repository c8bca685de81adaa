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

}  // namespace retape::nn
