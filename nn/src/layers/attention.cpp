#include "retape/nn/attention.h"

#include <array>
#include <cmath>
#include <limits>

#include "parameter.h"
#include "probability.h"
#include "retape/nn/detail/forms.h"
#include "retape/nn/init.h"
#include "retape/ops/creation.h"
#include "retape/ops/network.h"
#include "retape/ops/shaping.h"

namespace retape {
namespace {

using detail::AttentionSettings;
using detail::AttentionWeights;
using Triple = std::array<Tensor, 3>;  // for queries, keys and values

constexpr double hidden = -std::numeric_limits<double>::infinity();

Triple thirds(const Tensor& stacked, int64_t dim) {
  if (!stacked.defined()) return {};
  const int64_t size = stacked.size(dim) / 3;
  const std::vector<Tensor> parts = stacked.split({size, size, size}, dim);
  return {parts[0], parts[1], parts[2]};
}

void check_inputs(const Triple& inputs, const AttentionWeights& w, bool batch_first) {
  const auto& [query, key, value] = inputs;
  const int64_t dims = query.dim();
  const int64_t batch = batch_first ? 0 : 1;
  RETAPE_CHECK((dims == 2 || dims == 3) && key.dim() == dims && value.dim() == dims &&
                   key.shape().sublist(0, dims - 1) == value.shape().sublist(0, dims - 1) &&
                   (dims == 2 || query.size(batch) == key.size(batch)),
               ShapeError,
               "MultiheadAttention: expected inputs as ({}, features) or without the batch, with a "
               "value for each key; got query {}, key {} and value {}",
               batch_first ? "batch, positions" : "positions, batch", query.shape(), key.shape(),
               value.shape());
  const std::array own = {&w.q_proj_weight, &w.k_proj_weight, &w.v_proj_weight};
  constexpr std::array names = {"query", "key", "value"};
  for (size_t i = 0; i < 3; ++i) {
    const int64_t features = (w.in_proj_weight.defined() ? w.in_proj_weight : *own[i]).size(1);
    RETAPE_CHECK(inputs[i].size(-1) == features, ShapeError,
                 "MultiheadAttention: expected a {} with {} features, got shape {}", names[i],
                 features, inputs[i].shape());
  }
}

Triple project(const Triple& inputs, const AttentionWeights& w) {
  const auto& [query, key, value] = inputs;
  const bool stacked = w.in_proj_weight.defined();
  if (stacked && query.is_same(key) && key.is_same(value)) {
    return thirds(linear(query, w.in_proj_weight, w.in_proj_bias), -1);
  }
  const Triple weights = stacked ? thirds(w.in_proj_weight, 0)
                                 : Triple{w.q_proj_weight, w.k_proj_weight, w.v_proj_weight};
  const Triple biases = thirds(w.in_proj_bias, 0);
  return {linear(query, weights[0], biases[0]), linear(key, weights[1], biases[1]),
          linear(value, weights[2], biases[2])};
}

/// As (batch, heads, positions, features).
Tensor split_heads(const Tensor& x, const AttentionSettings& settings) {
  const Tensor heads = x.unflatten(-1, {settings.num_heads, x.size(-1) / settings.num_heads});
  if (x.dim() == 2) return heads.transpose(0, 1).unsqueeze(0);
  return settings.batch_first ? heads.transpose(1, 2) : heads.permute({1, 2, 0, 3});
}

Tensor join_heads(const Tensor& heads, bool batched, bool batch_first) {
  if (!batched) return heads.squeeze(0).transpose(0, 1).flatten(1);
  return (batch_first ? heads.transpose(1, 2) : heads.permute({2, 0, 1, 3})).flatten(2);
}

/// Appends the positions that add_bias_kv and add_zero_attn ask for.
Tensor extended(Tensor heads, const Tensor& bias, bool add_zero) {
  const Shape position{heads.size(0), heads.size(1), 1, heads.size(3)};
  if (bias.defined()) {
    const Tensor learnt = bias.to(heads.dtype()).reshape(position.sublist(1, 4));
    heads = cat({heads, learnt.expand(position)}, 2);
  }
  return add_zero ? cat({heads, heads.new_zeros(position)}, 2) : heads;
}

Tensor additive(const char* name, const Tensor& mask, DType dtype) {
  if (mask.is_floating_point()) return mask.to(dtype);
  RETAPE_CHECK(mask.dtype() == dtype_of<bool>, DTypeError,
               "MultiheadAttention: {} must be bool or floating-point, got {}", name, mask.dtype());
  return mask.new_zeros(mask.shape(), {.dtype = dtype}).masked_fill_(mask, hidden);
}

/// What to add to the scores of `q` against the first `keys` keys, or nothing.
Tensor merge_masks(const Tensor& q, int64_t keys, bool batched, const nn::AttendOptions& options) {
  const int64_t batch = q.size(0);
  const int64_t heads = q.size(1);
  const int64_t queries = q.size(2);
  Tensor mask;
  if (const Tensor& given = options.attn_mask; given.defined()) {
    const Shape shared{queries, keys};
    const Shape each{batch * heads, queries, keys};
    RETAPE_CHECK(given.shape() == shared || given.shape() == each, ShapeError,
                 "MultiheadAttention: expected an attn_mask of shape {} or {}, got {}", shared,
                 each, given.shape());
    mask = additive("attn_mask", given, q.dtype());
    if (mask.dim() == 3) mask = mask.unflatten(0, {batch, heads});
  } else if (options.is_causal) {
    mask = q.new_full({queries, keys}, hidden).triu(1);
  }
  if (const Tensor& given = options.key_padding_mask; given.defined()) {
    const Shape expected = batched ? Shape{batch, keys} : Shape{keys};
    RETAPE_CHECK(given.shape() == expected, ShapeError,
                 "MultiheadAttention: expected a key_padding_mask of shape {}, got {}", expected,
                 given.shape());
    const Tensor padding =
        additive("key_padding_mask", given, q.dtype()).reshape({batch, 1, 1, keys});
    mask = mask.defined() ? mask.add(padding) : padding;
  }
  return mask;
}

/// As in the fused op, a query that sees no key gets weights of zero.
Tensor masked_softmax(const Tensor& scores, const Tensor& mask) {
  if (!mask.defined()) return scores.softmax(-1);
  const Tensor sees_nothing = mask.eq(hidden).all(-1, {.keepdim = true});
  return scores.add(mask.masked_fill(sees_nothing, 0)).softmax(-1).masked_fill(sees_nothing, 0);
}

}  // namespace

void detail::reset_attention(const AttentionWeights& w, const Tensor& out_bias) {
  for (const Tensor& weight :
       {w.in_proj_weight, w.q_proj_weight, w.k_proj_weight, w.v_proj_weight}) {
    if (weight.defined()) nn::init::xavier_uniform_(weight);
  }
  for (const Tensor& bias : {w.in_proj_bias, out_bias}) {
    if (bias.defined()) nn::init::zeros_(bias);
  }
  for (const Tensor& position : {w.bias_k, w.bias_v}) {
    if (position.defined()) nn::init::xavier_normal_(position);
  }
}

nn::AttentionResult detail::attend(const Tensor& query, const Tensor& key, const Tensor& value,
                                   const AttentionWeights& weights,
                                   const AttentionSettings& settings, bool training,
                                   const nn::AttendOptions& options) {
  const Triple inputs{query, key, value};
  check_inputs(inputs, weights, settings.batch_first);
  RETAPE_CHECK(settings.num_heads > 0, ValueError,
               "MultiheadAttention: num_heads must be positive, got {}", settings.num_heads);
  const bool batched = query.dim() == 3;
  const Triple projected = project(inputs, weights);
  const Tensor q = split_heads(projected[0], settings);
  const Tensor given_keys = split_heads(projected[1], settings);
  const Tensor k = extended(given_keys, weights.bias_k, settings.add_zero_attn);
  const Tensor v =
      extended(split_heads(projected[2], settings), weights.bias_v, settings.add_zero_attn);
  const int64_t added = k.size(2) - given_keys.size(2);
  const double p = training ? settings.dropout : 0;

  // With is_causal the fused op needs no mask, and skips the scores above the diagonal.
  const bool only_causal = options.is_causal && !options.need_weights && added == 0 &&
                           !options.key_padding_mask.defined();
  Tensor mask = only_causal ? Tensor() : merge_masks(q, given_keys.size(2), batched, options);
  if (mask.defined() && added > 0) mask = pad(mask, {0, added});

  if (!options.need_weights) {
    const Tensor heads = scaled_dot_product_attention(
        q, k, v, {.attn_mask = mask, .dropout_p = p, .is_causal = only_causal});
    return {join_heads(heads, batched, settings.batch_first), {}};
  }
  const Tensor scores = q.mul(1 / std::sqrt(static_cast<double>(q.size(3)))).matmul(k.mT());
  Tensor shares = dropout(masked_softmax(scores, mask), {.p = p});
  Tensor output = join_heads(shares.matmul(v), batched, settings.batch_first);
  if (options.average_attn_weights) shares = shares.mean(1);
  return {std::move(output), batched ? shares : shares.squeeze(0)};
}

namespace nn {
namespace {

int64_t checked_width(int64_t embed_dim, int64_t heads) {
  RETAPE_CHECK(
      embed_dim > 0 && heads > 0 && embed_dim % heads == 0, ValueError,
      "MultiheadAttention: embed_dim must be a positive multiple of num_heads, got {} and {}",
      embed_dim, heads);
  return embed_dim;
}

}  // namespace

MultiheadAttention::MultiheadAttention(int64_t embed_dim, int64_t heads,
                                       const MultiheadAttentionOptions& options)
    : AttentionSettings{heads, detail::checked_dropout("MultiheadAttention", options.dropout),
                        options.add_zero_attn, options.batch_first},
      out_proj(checked_width(embed_dim, heads), embed_dim,
               {options.bias, options.device, options.dtype}) {
  const auto make = [&](const Shape& shape) {
    return detail::make_parameter("MultiheadAttention", shape, {options.dtype, options.device});
  };
  const int64_t kdim = options.kdim.value_or(embed_dim);
  const int64_t vdim = options.vdim.value_or(embed_dim);
  if (kdim == embed_dim && vdim == embed_dim) {
    in_proj_weight = make({3 * embed_dim, embed_dim});
  } else {
    q_proj_weight = make({embed_dim, embed_dim});
    k_proj_weight = make({embed_dim, kdim});
    v_proj_weight = make({embed_dim, vdim});
  }
  if (options.bias) in_proj_bias = make(3 * embed_dim);
  if (options.add_bias_kv) {
    bias_k = make({1, 1, embed_dim});
    bias_v = make({1, 1, embed_dim});
  }
  reset_parameters();
}

void MultiheadAttention::members(Visitor& visitor) {
  visitor("in_proj_weight", in_proj_weight);
  visitor("q_proj_weight", q_proj_weight);
  visitor("k_proj_weight", k_proj_weight);
  visitor("v_proj_weight", v_proj_weight);
  visitor("in_proj_bias", in_proj_bias);
  visitor("bias_k", bias_k);
  visitor("bias_v", bias_v);
  visitor("out_proj", out_proj);
}

AttentionResult MultiheadAttention::forward(const Tensor& query, const Tensor& key,
                                            const Tensor& value,
                                            const AttendOptions& options) const {
  AttentionResult result = detail::attend(query, key, value, *this, *this, is_training(), options);
  result.output = out_proj(result.output);
  return result;
}

void MultiheadAttention::reset_parameters() { detail::reset_attention(*this, out_proj.bias); }

}  // namespace nn
}  // namespace retape
