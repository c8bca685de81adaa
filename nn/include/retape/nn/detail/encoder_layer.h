#pragma once

// How a transformer's encoder layer connects its sublayers. `Value` is Tensor in C++. In Python it
// is any object, so that whatever a hook or a replaced sublayer returns reaches the next as it is.

namespace retape::detail {

/// The two-layer MLP that follows the attention.
template <class Value>
Value feed_forward(const Value& x, const auto& linear1, const auto& activation, const auto& dropout,
                   const auto& linear2, const auto& dropout2) {
  return dropout2(linear2(dropout(activation(linear1(x)))));
}

/// Two residual blocks. Each norm comes before its block if `norm_first`, and else after the sum.
template <class Value>
Value encoder_layer(const Value& src, bool norm_first, const auto& self_attention, const auto& mlp,
                    const auto& norm1, const auto& norm2) {
  if (norm_first) {
    const Value x = src + self_attention(norm1(src));
    return x + mlp(norm2(x));
  }
  const Value x = norm1(src + self_attention(src));
  return norm2(x + mlp(x));
}

}  // namespace retape::detail
