#include "retape/nn/transformer.h"

#include <limits>

#include "retape/nn/detail/forms.h"
#include "retape/nn/detail/transformer_blocks.h"
#include "retape/nn/init.h"
#include "retape/ops/activation.h"
#include "retape/ops/creation.h"
#include "retape/ops/operators.h"

namespace retape {

void detail::reset_transformer(const std::vector<Tensor>& parameters) {
  for (const Tensor& parameter : parameters) {
    if (parameter.dim() > 1) nn::init::xavier_uniform_(parameter);
  }
}

namespace nn {
namespace {

using SublayerOptions = TransformerEncoderLayerOptions;

SublayerOptions sublayer_options(const TransformerOptions& o) {
  return {o.dim_feedforward, o.dropout, o.activation, o.layer_norm_eps, o.batch_first,
          o.norm_first,      o.bias,    o.device,     o.dtype};
}

MultiheadAttention attention_sublayer(int64_t d_model, int64_t nhead, const SublayerOptions& o) {
  return {d_model,
          nhead,
          {.dropout = o.dropout,
           .bias = o.bias,
           .batch_first = o.batch_first,
           .device = o.device,
           .dtype = o.dtype}};
}

Linear linear_sublayer(int64_t in_features, int64_t out_features, const SublayerOptions& o) {
  return {in_features, out_features, {o.bias, o.device, o.dtype}};
}

LayerNorm norm_sublayer(int64_t d_model, const SublayerOptions& o) {
  return LayerNorm(d_model, {o.layer_norm_eps, true, o.bias, o.device, o.dtype});
}

Tensor attend_to(const MultiheadAttention& attention, const Tensor& x, const Tensor& keys,
                 const Tensor& mask, const Tensor& padding, bool is_causal) {
  const AttendOptions masks{.key_padding_mask = padding,
                            .need_weights = false,
                            .attn_mask = mask,
                            .is_causal = is_causal};
  return attention(x, keys, keys, masks).output;
}

}  // namespace

Activation::Activation(const char* name) {
  const std::string_view given = name;
  RETAPE_CHECK(given == "relu" || given == "gelu", ValueError,
               R"(activation: expected "relu", "gelu" or a function, got "{}")", given);
  function_ = [smooth = given == "gelu"](const Tensor& x) { return smooth ? gelu(x) : relu(x); };
}

void Activation::check_stateless(const Module& layer) {
  RETAPE_CHECK(layer.parameters().empty(), ValueError,
               "activation: it cannot have parameters, since nothing would train them");
}

TransformerEncoderLayer::TransformerEncoderLayer(int64_t d_model, int64_t nhead,
                                                 const TransformerEncoderLayerOptions& options)
    : self_attn(attention_sublayer(d_model, nhead, options)),
      linear1(linear_sublayer(d_model, options.dim_feedforward, options)),
      dropout(options.dropout),
      linear2(linear_sublayer(options.dim_feedforward, d_model, options)),
      norm1(norm_sublayer(d_model, options)),
      norm2(norm_sublayer(d_model, options)),
      dropout1(options.dropout),
      dropout2(options.dropout),
      activation(options.activation),
      norm_first(options.norm_first) {}

void TransformerEncoderLayer::members(Visitor& visitor) {
  visitor("self_attn", self_attn);
  visitor("linear1", linear1);
  visitor("dropout", dropout);
  visitor("linear2", linear2);
  visitor("norm1", norm1);
  visitor("norm2", norm2);
  visitor("dropout1", dropout1);
  visitor("dropout2", dropout2);
}

Tensor TransformerEncoderLayer::forward(const Tensor& src, const EncodeOptions& options) const {
  const auto attend = [&](const Tensor& x) {
    return dropout1(attend_to(self_attn, x, x, options.src_mask, options.src_key_padding_mask,
                              options.is_causal));
  };
  const auto feed = [&](const Tensor& x) {
    return detail::feed_forward(x, linear1, activation, dropout, linear2, dropout2);
  };
  return detail::encoder_layer(src, norm_first, attend, feed, norm1, norm2);
}

TransformerEncoder::TransformerEncoder(const TransformerEncoderLayer& encoder_layer,
                                       int64_t num_layers, std::optional<LayerNorm> last_norm)
    : layers(num_layers, [&] { return encoder_layer.clone(); }), norm(std::move(last_norm)) {}

void TransformerEncoder::members(Visitor& visitor) {
  visitor("layers", layers);
  visitor("norm", norm);
}

Tensor TransformerEncoder::forward(const Tensor& src, const EncodeOptions& options) const {
  Tensor x = src;
  for (const TransformerEncoderLayer& layer : layers) x = layer(x, options);
  return norm ? (*norm)(x) : x;
}

TransformerDecoderLayer::TransformerDecoderLayer(int64_t d_model, int64_t nhead,
                                                 const TransformerDecoderLayerOptions& options)
    : self_attn(attention_sublayer(d_model, nhead, options)),
      multihead_attn(attention_sublayer(d_model, nhead, options)),
      linear1(linear_sublayer(d_model, options.dim_feedforward, options)),
      dropout(options.dropout),
      linear2(linear_sublayer(options.dim_feedforward, d_model, options)),
      norm1(norm_sublayer(d_model, options)),
      norm2(norm_sublayer(d_model, options)),
      norm3(norm_sublayer(d_model, options)),
      dropout1(options.dropout),
      dropout2(options.dropout),
      dropout3(options.dropout),
      activation(options.activation),
      norm_first(options.norm_first) {}

void TransformerDecoderLayer::members(Visitor& visitor) {
  visitor("self_attn", self_attn);
  visitor("multihead_attn", multihead_attn);
  visitor("linear1", linear1);
  visitor("dropout", dropout);
  visitor("linear2", linear2);
  visitor("norm1", norm1);
  visitor("norm2", norm2);
  visitor("norm3", norm3);
  visitor("dropout1", dropout1);
  visitor("dropout2", dropout2);
  visitor("dropout3", dropout3);
}

Tensor TransformerDecoderLayer::forward(const Tensor& tgt, const Tensor& memory,
                                        const DecodeOptions& options) const {
  const auto attend = [&](const Tensor& x) {
    return dropout1(attend_to(self_attn, x, x, options.tgt_mask, options.tgt_key_padding_mask,
                              options.tgt_is_causal));
  };
  const auto recall = [&](const Tensor& x) {
    return dropout2(attend_to(multihead_attn, x, memory, options.memory_mask,
                              options.memory_key_padding_mask, options.memory_is_causal));
  };
  const auto feed = [&](const Tensor& x) {
    return detail::feed_forward(x, linear1, activation, dropout, linear2, dropout3);
  };
  return detail::decoder_layer(tgt, norm_first, attend, recall, feed, norm1, norm2, norm3);
}

TransformerDecoder::TransformerDecoder(const TransformerDecoderLayer& decoder_layer,
                                       int64_t num_layers, std::optional<LayerNorm> last_norm)
    : layers(num_layers, [&] { return decoder_layer.clone(); }), norm(std::move(last_norm)) {}

void TransformerDecoder::members(Visitor& visitor) {
  visitor("layers", layers);
  visitor("norm", norm);
}

Tensor TransformerDecoder::forward(const Tensor& tgt, const Tensor& memory,
                                   const DecodeOptions& options) const {
  Tensor x = tgt;
  for (const TransformerDecoderLayer& layer : layers) x = layer(x, memory, options);
  return norm ? (*norm)(x) : x;
}

Transformer::Transformer(int64_t d_model, int64_t nhead, const TransformerOptions& options)
    : encoder({d_model, nhead, sublayer_options(options)}, options.num_encoder_layers,
              norm_sublayer(d_model, sublayer_options(options))),
      decoder({d_model, nhead, sublayer_options(options)}, options.num_decoder_layers,
              norm_sublayer(d_model, sublayer_options(options))) {
  detail::reset_transformer(parameters());
}

void Transformer::members(Visitor& visitor) {
  visitor("encoder", encoder);
  visitor("decoder", decoder);
}

Tensor Transformer::forward(const Tensor& src, const Tensor& tgt,
                            const TransformOptions& options) const {
  const Tensor memory =
      encoder(src, {options.src_mask, options.src_key_padding_mask, options.src_is_causal});
  return decoder(
      tgt, memory,
      {options.tgt_mask, options.memory_mask, options.tgt_key_padding_mask,
       options.memory_key_padding_mask, options.tgt_is_causal, options.memory_is_causal});
}

Tensor Transformer::generate_square_subsequent_mask(int64_t sz, const TensorOptions& options) {
  RETAPE_CHECK(sz >= 0, ValueError,
               "generate_square_subsequent_mask: the size cannot be negative, got {}", sz);
  return full({sz, sz}, -std::numeric_limits<double>::infinity(), options).triu(1);
}

}  // namespace nn
}  // namespace retape
