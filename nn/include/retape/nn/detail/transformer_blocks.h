#pragma once

// How a transformer's layers connect their sublayers. `Value` is Tensor in C++. In Python it is any
// object, so that whatever a hook or a replaced sublayer returns reaches the next as it is.

namespace retape::detail {

/// The two-layer MLP that follows the attention.
template <class Value>
Value feed_forward(const Value& x, const auto& linear1, const auto& activation, const auto& dropout,
                   const auto& linear2, const auto& dropout2) {
  return dropout2(linear2(dropout(activation(linear1(x)))));
}

/// The norm comes before the block if `norm_first`, and else after the sum.
template <class Value>
Value residual_block(const Value& x, bool norm_first, const auto& block, const auto& norm) {
  if (norm_first) return x + block(norm(x));
  return norm(x + block(x));
}

/// Self-attention and the MLP, each as a residual block.
template <class Value>
Value encoder_layer(const Value& src, bool norm_first, const auto& self_attention, const auto& mlp,
                    const auto& norm1, const auto& norm2) {
  const Value x = residual_block(src, norm_first, self_attention, norm1);
  return residual_block(x, norm_first, mlp, norm2);
}

/// The same, with attention to the encoder's output between the two.
template <class Value>
Value decoder_layer(const Value& tgt, bool norm_first, const auto& self_attention,
                    const auto& cross_attention, const auto& mlp, const auto& norm1,
                    const auto& norm2, const auto& norm3) {
  const Value x = residual_block(tgt, norm_first, self_attention, norm1);
  const Value y = residual_block(x, norm_first, cross_attention, norm2);
  return residual_block(y, norm_first, mlp, norm3);
}

}  // namespace retape::detail
