#include <cmath>

#include "import/operator.h"

namespace retape::onnx {
namespace {

/// From (batch, positions, heads * features) to (batch, heads, positions, features).
Tensor in_heads(const Tensor& x, int64_t heads) {
  const Tensor split = x.dim() == 3 ? x.unflatten(2, {heads, -1}).transpose(1, 2) : x;
  RETAPE_CHECK(split.dim() == 4 && split.size(1) > 0, ShapeError,
               "expected 3 dims, or 4 with heads, got shape {}", x.shape());
  return split;
}

Tensor laid_out_as(const Tensor& heads, const Tensor& given) {
  return given.dim() == 3 ? heads.transpose(1, 2).flatten(2) : heads;
}

class Attention {
 public:
  explicit Attention(Node& n)
      : query_heads_(n.integer("q_num_heads", 0)),
        key_heads_(n.integer("kv_num_heads", 0)),
        left_(n.integer("left_window_size", -1)),
        right_(n.integer("right_window_size", -1)),
        shown_stage_(n.integer("qk_matmul_output_mode", 0)),
        scale_(n.has("scale") ? std::optional(n.real("scale")) : std::nullopt),
        cap_(n.real("softcap", 0)),
        precision_(n.dtype("softmax_precision")) {
    if (n.flag("is_causal")) right_ = 0;
    n.require(shown_stage_ >= 0 && shown_stage_ <= 3, "with such a qk_matmul_output_mode");
  }

  TensorList operator()(Call& c) const {
    const Tensor q = in_heads(c[0], query_heads_);
    const auto after_past = [&](int64_t now, int64_t past) {
      const Tensor x = in_heads(c[now], key_heads_);
      return c.has(past) ? cat({c[past], x}, 2) : x;
    };
    const Tensor k = after_past(1, 4);
    const Tensor v = after_past(2, 5);
    const Tensor bias = bias_of(c, q, k.size(2));
    if (cap_ == 0 && !c.wants(3) && precision_ != float64) {
      const AttentionOptions options = {.attn_mask = bias, .scale = scale_, .enable_gqa = true};
      return {laid_out_as(scaled_dot_product_attention(q, k, v, options), c[0]), k, v};
    }
    const DType wide = precision_ == float64 ? float64 : detail::widened(q.dtype());
    const auto for_each_head = [&](const Tensor& x) {
      return x.to(wide).repeat_interleave(q.size(1) / x.size(1), 1);
    };
    Tensor stages[4];
    stages[0] = q.to(wide).matmul(for_each_head(k).mT()) *
                scale_.value_or(1 / std::sqrt(static_cast<double>(q.size(3))));
    stages[1] = cap_ == 0 ? stages[0] : (stages[0] / cap_).tanh() * cap_;
    stages[2] = bias.defined() ? stages[1] + bias : stages[1];
    const Tensor sees_nothing = stages[2].isneginf().all(-1, {.keepdim = true});
    stages[3] = where(sees_nothing, 0, where(sees_nothing, 0, stages[2]).softmax(-1));
    return {laid_out_as(stages[3].matmul(for_each_head(v)).to(q.dtype()), c[0]), k, v,
            stages[shown_stage_].to(q.dtype())};
  }

 private:
  /// What is added to the scores, or an undefined tensor if nothing is masked.
  Tensor bias_of(const Call& c, const Tensor& q, int64_t keys) const {
    Tensor bias;
    const auto keep_only = [&](const Tensor& allowed) {
      bias = where(allowed, bias.defined() ? bias : q.new_zeros({}), -INFINITY);
    };
    if (c.has(3)) {
      const Tensor mask = c[3];
      bias = mask.dtype() == bool_ ? where(mask, q.new_zeros({}), -INFINITY) : mask.to(q.dtype());
      if (mask.size(-1) < keys) bias = pad(bias, {0, keys - mask.size(-1)}, {.value = -INFINITY});
    }
    const Tensor lengths = c.has(6) ? along(c[6], 0, 4) : Tensor();
    if (lengths.defined()) keep_only(positions_to(keys, q) < lengths);
    if (left_ < 0 && right_ < 0) return bias;
    // The queries are the last of the positions that the cache and the new keys make up.
    Tensor queries = positions_to(q.size(2), q).unsqueeze(1);
    if (c.has(4)) queries = queries + c[4].size(2);
    if (lengths.defined()) queries = queries + lengths - q.size(2);
    const Tensor ahead = positions_to(keys, q) - queries;
    if (left_ >= 0) keep_only(ahead >= -left_);
    if (right_ >= 0) keep_only(ahead <= right_);
    return bias;
  }

  int64_t query_heads_;
  int64_t key_heads_;
  int64_t left_;
  int64_t right_;
  int64_t shown_stage_;
  std::optional<double> scale_;
  double cap_;
  std::optional<DType> precision_;
};

Kernel rotary_embedding(Node& n) {
  return [heads = n.integer("num_heads", 0), given_width = n.integer("rotary_embedding_dim", 0),
          interleaved = n.flag("interleaved")](Call& c) {
    const Tensor x = in_heads(c[0], heads);
    const int64_t width = given_width > 0 ? given_width : x.size(3);
    const auto angles = [&](int64_t i) {
      return (c.has(3) ? embedding(c[3], c[i]) : c[i]).narrow(-1, 0, width / 2).unsqueeze(1);
    };
    const Tensor cos = angles(1);
    const Tensor sin = angles(2);
    const int64_t pair_dim = interleaved ? -1 : -2;
    const std::vector<Tensor> pair = x.narrow(3, 0, width)
                                         .unflatten(3, interleaved ? Shape{-1, 2} : Shape{2, -1})
                                         .unbind(pair_dim);
    const Tensor turned =
        stack({cos * pair[0] - sin * pair[1], sin * pair[0] + cos * pair[1]}, pair_dim);
    return laid_out_as(cat({turned.flatten(3), x.slice(3, width)}, 3), c[0]);
  };
}

}  // namespace

void add_attention_operators(Operators& table) {
  table.add("Attention", [](Node& n) -> Kernel { return Attention(n); });
  table.add("RotaryEmbedding", rotary_embedding, {.statistics = inputs_at(1, 2)});
}

}  // namespace retape::onnx
