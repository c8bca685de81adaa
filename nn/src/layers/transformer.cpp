#include "retape/nn/transformer.h"

#include "retape/nn/detail/encoder_layer.h"
#include "retape/ops/activation.h"
#include "retape/ops/operators.h"

namespace retape::nn {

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
    : self_attn(d_model, nhead,
                {.dropout = options.dropout,
                 .bias = options.bias,
                 .batch_first = options.batch_first,
                 .device = options.device,
                 .dtype = options.dtype}),
      linear1(d_model, options.dim_feedforward, {options.bias, options.device, options.dtype}),
      dropout(options.dropout),
      linear2(options.dim_feedforward, d_model, {options.bias, options.device, options.dtype}),
      norm1(d_model, {options.layer_norm_eps, true, options.bias, options.device, options.dtype}),
      norm2(d_model, {options.layer_norm_eps, true, options.bias, options.device, options.dtype}),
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
  const AttendOptions masks{.key_padding_mask = options.src_key_padding_mask,
                            .need_weights = false,
                            .attn_mask = options.src_mask,
                            .is_causal = options.is_causal};
  const auto attend = [&](const Tensor& x) { return dropout1(self_attn(x, x, x, masks).output); };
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

}  // namespace retape::nn
