#include "retape/kernels/attention.h"

#include <algorithm>
#include <cmath>

#include "bilinear.h"
#include "composition.h"
#include "families.h"
#include "hidden_interceptors.h"
#include "products/gemm.h"
#include "reduction/fold.h"
#include "retape/core/annex.h"
#include "retape/core/generator.h"
#include "retape/core/layout.h"
#include "retape/core/make.h"
#include "retape/kernels/random.h"
#include "retape/ops/attributes.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"
#include "shapes_fit.h"

namespace retape {
namespace {

constexpr const char* op_name = "scaled_dot_product_attention";

Tensor with_unit_stride(const Tensor& x) {
  return x.size(3) == 1 || x.stride(3) == 1 ? x : x.contiguous();
}

/// Allocates a result in the layout of `model`. If its heads were split from one row of features
/// for each position, the result's lie the same way, so that merging them again needs no copy.
Tensor heads_like(const Tensor& model, int64_t features) {
  const Shape shape = {model.size(0), model.size(1), model.size(2), features};
  if (model.stride(1) == 0 || model.stride(1) >= model.stride(2) || features == 0) {
    return detail::make_empty(shape, model.dtype(), model.device());
  }
  const int64_t row = shape[1] * features;
  return detail::make_strided(shape, {shape[2] * row, features, row, 1}, model.dtype(),
                              model.device());
}

/// For tensors of (batch, heads, positions, features), and a mask of four dims that broadcasts.
struct Attention {
  static constexpr const char* name = op_name;
  static constexpr unsigned optional_inputs = 0b1000;
  static constexpr int statistics = 2;  ///< those of the softmax, and the seed of the dropout
  double scale;
  double dropout_p;
  bool is_causal;
  bool has_mask;

  TensorList forward(const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& mask) const {
    detail::check_shapes_fit(name, k.size(0) == q.size(0) && v.size(0) == q.size(0) &&
                                       k.size(3) == q.size(3) && v.size(1) == k.size(1) &&
                                       v.size(2) == k.size(2) &&
                                       (k.size(1) > 0 ? q.size(1) % k.size(1) : q.size(1)) == 0);
    RETAPE_CHECK(q.is_floating_point() && k.dtype() == q.dtype() && v.dtype() == q.dtype(),
                 DTypeError,
                 "{}: query, key and value need one floating-point dtype, got {}, {} and {}", name,
                 q.dtype(), k.dtype(), v.dtype());
    RETAPE_CHECK(
        !has_mask || mask.dtype() == bool_ || mask.dtype() == float32 || mask.dtype() == q.dtype(),
        DTypeError, "{}: the mask must be bool, float32 or the query's {}, got {}", name, q.dtype(),
        mask.dtype());
    Tensor output = heads_like(q, v.size(3));
    Tensor softmax = detail::make_empty({2, q.size(0), q.size(1), q.size(2)},
                                        detail::widened(q.dtype()), q.device());
    // The seed is generated on the device, so that each replay of a CUDA graph drops different
    // weights.
    Tensor seed = detail::make_empty(dropout_p > 0 ? Shape() : Shape(0), int64, q.device());
    if (dropout_p > 0) kernels::random_integers.on(q)(seed, default_generator(), 0, UINT64_MAX);
    if (is_empty(output, k)) {
      output.zero_();
    } else {
      kernels::attention.on(q)(operands(q, k, v, mask, output), softmax, settings(seed));
    }
    return {std::move(output), std::move(softmax), std::move(seed)};
  }
  static void save(Saver& saver) {
    for (int i = 0; i < 4; ++i) saver.input(i);
    for (int i = 0; i < 3; ++i) saver.output(i);
  }
  TensorList backward(const Context& c) const {
    const Tensor& q = c.input(0);
    const Tensor& k = c.input(1);
    const Tensor& v = c.input(2);
    if (is_empty(c.grad(), k)) {
      return {zeros_like(q), zeros_like(k), zeros_like(v),
              c.wants(3) ? zeros_like(c.input(3)) : Tensor()};
    }
    if (c.recording()) return composed_backward(c);
    kernels::AttentionTensors grads{.query = heads_like(q, q.size(3)),
                                    .key = heads_like(k, k.size(3)),
                                    .value = heads_like(v, v.size(3)),
                                    .output = with_unit_stride(c.grad())};
    if (c.wants(3)) {
      grads.mask = zeros({q.size(0), q.size(1), c.shape(3)[2], k.size(2)}, c.output(1).options());
    }
    kernels::attention_backward.on(q)(
        grads, operands(q, k, v, has_mask ? c.input(3) : Tensor(), c.output()), c.output(1),
        settings(c.output(2)));
    return {grads.query, grads.key, grads.value, grads.mask};
  }

  TensorList tangent(const TangentContext& t) const {
    if (is_empty(t.output(), t.input(1))) return Tensor();
    const Tensor q = detail::widen(t.input(0));
    const Tensor weights = composed_weights(q, for_each_head(t.input(1), q), t.input(3));
    const Tensor kept = dropout_p > 0 ? weights * dropout_factors(weights, t.output(2)) : weights;
    const Tensor of_values = t.has(2) ? kept.matmul(for_each_head(t.of(2), q)) : Tensor();
    const auto scores_of = [&](const Tensor& queries, const Tensor& keys) {
      return (detail::widen(queries) * scale).matmul(for_each_head(keys, q).mT());
    };
    const Tensor step = detail::sum_of_tangents(detail::product_tangent(t, 0, scores_of),
                                                t.has(3) ? t.of(3).to(q.dtype()) : Tensor());
    if (!step.defined()) return of_values;
    const Tensor change = kept * (step - (weights * step).sum(-1, {.keepdim = true}));
    return detail::sum_of_tangents(of_values, change.matmul(for_each_head(t.input(2), q)));
  }
  // AttentionCall sees to it that there is no dropout here.
  TensorList batch(const BatchContext& b) const {
    Tensor mask = b.input(3);
    if (has_mask && (b.is_batched(3) || mask.size(0) > 1)) {
      mask = b.batched(3).expand({-1, b.sample(0).size(0), -1, -1, -1}).flatten(0, 1);
    }
    const Tensor q = b.folded(0);
    const Tensor k = b.folded(1);
    const Tensor v = b.folded(2);
    const TensorList all = call_all(*this, InputList(q, k, v, mask));
    return {b.unfolded(all[0]), b.unfolded(all[1].transpose(0, 1)).transpose(1, 2),
            all[2].expand({b.size(), 0})};
  }

  /// The same result from other ops. Where all samples share the seed, they drop the same weights
  /// as the kernel would.
  Tensor composed(const Tensor& query, const Tensor& k, const Tensor& v, const Tensor& mask) const {
    const Tensor q = detail::widen(query);
    const Tensor weights = composed_weights(q, for_each_head(k, q), mask);
    const Tensor seed = randint(INT64_MIN, INT64_MAX, {}, {.device = q.device()}) ^ INT64_MIN;
    const Tensor kept = detail::is_batched(seed) ? dropout(weights, {.p = dropout_p})
                                                 : weights * dropout_factors(weights, seed);
    return kept.matmul(for_each_head(v, q)).to(query.dtype());
  }

  /// A key or a value, widened and repeated for each of the query's heads that shares it.
  static Tensor for_each_head(const Tensor& x, const Tensor& q) {
    const Tensor wide = detail::widen(x);
    return x.size(1) == q.size(1) ? wide : wide.repeat_interleave(q.size(1) / x.size(1), 1);
  }

  TensorList composed_backward(const Context& c) const {
    const Tensor g = detail::widen(c.grad());
    const Tensor q = detail::widen(c.input(0));
    const int64_t shared = q.size(1) / c.input(1).size(1);
    const auto gathered = [&](const Tensor& grad) {
      return shared == 1 ? grad : grad.unflatten(1, {-1, shared}).sum(2);
    };
    const Tensor k = for_each_head(c.input(1), q);
    const Tensor weights = composed_weights(q, k, has_mask ? c.input(3) : Tensor());
    const Tensor kept = dropout_p > 0 ? weights * dropout_factors(weights, c.output(2)) : weights;
    const Tensor shares = kept * g.matmul(for_each_head(c.input(2), q).mT());
    const Tensor scores_grad = shares - weights * shares.sum(-1, {.keepdim = true});
    return {c.wants(0) ? scores_grad.matmul(k) * scale : Tensor(),
            c.wants(1) ? gathered(scores_grad.mT().matmul(q) * scale) : Tensor(),
            c.wants(2) ? gathered(kept.mT().matmul(g)) : Tensor(),
            c.wants(3) ? scores_grad : Tensor()};
  }

  Tensor composed_weights(const Tensor& q, const Tensor& k, const Tensor& mask) const {
    Tensor scores = (q * scale).matmul(k.mT());
    if (is_causal) {
      const Tensor ahead = ones({q.size(2), k.size(2)}, {bool_, q.device()}).triu(1);
      scores = scores.masked_fill(ahead, -HUGE_VAL);
    }
    if (!has_mask) return scores.softmax(-1);
    scores = scores + (mask.dtype() == bool_ ? mask.to(q.dtype()).log() : mask.to(q.dtype()));
    const Tensor sees_nothing = (scores == -HUGE_VAL).all(-1, {.keepdim = true});
    return scores.masked_fill(sees_nothing, 0).softmax(-1).masked_fill(sees_nothing, 0);
  }

  Tensor dropout_factors(const Tensor& weights, const Tensor& seed) const {
    // These numbers were drawn by the forward, so a later vmap has no say in them.
    const detail::OutsideLevels as_drawn;
    const Shape& shape = weights.shape();
    Generator generator(seed.item<int64_t>());
    const Tensor draws = rand({shape[0], shape[1], (shape[3] + 3) / 4, shape[2], 4},
                              {&generator, float32, weights.device()});
    const Tensor by_query = draws.transpose(2, 3).flatten(3).slice(3, 0, shape[3]);
    return (by_query >= static_cast<float>(dropout_p)).to(weights.dtype()) *
           settings(seed).kept_scale();
  }

  static bool is_empty(const Tensor& output, const Tensor& k) {
    return output.numel() == 0 || k.size(2) == 0;
  }
  kernels::AttentionSettings settings(const Tensor& seed) const {
    return {scale, is_causal, dropout_p, dropout_p > 0 ? seed : Tensor()};
  }
  static kernels::AttentionTensors operands(const Tensor& q, const Tensor& k, const Tensor& v,
                                            Tensor mask, const Tensor& output) {
    if (mask.defined()) {
      if (mask.dtype() != bool_ && mask.dtype() != detail::widened(q.dtype())) {
        // Undo any expansion before the conversion, so that the copy is no larger than the mask's
        // memory.
        for (int64_t d = 0; d < 4; ++d) mask = mask.stride(d) == 0 ? mask.slice(d, 0, 1) : mask;
        mask = mask.to(detail::widened(q.dtype()));
      }
      mask = mask.expand({q.size(0), q.size(1), q.size(2), k.size(2)});
    }
    return {with_unit_stride(q), with_unit_stride(k), with_unit_stride(v), mask, output};
  }
  void attributes(AttributeVisitor& a) const {
    a("scale", scale);
    a("dropout_p", dropout_p);
    a("is_causal", is_causal);
  }
};

Shape batch_of(const Tensor& x) { return x.shape().sublist(0, x.dim() - 2); }
int64_t heads_of(const Tensor& x) { return x.dim() > 2 ? x.size(-3) : 1; }

/// The batch dims of a key or a value. With grouped-query attention, its head count is replaced by
/// the query's.
Shape served_batch(const Tensor& x, const Tensor& query, bool grouped) {
  Shape batch = batch_of(x);
  if (!grouped) return batch;
  RETAPE_CHECK(x.dim() > 2 && query.dim() > 2, IndexError,
               "{}: with enable_gqa dim -3 counts the heads, got shapes {} and {}", op_name,
               query.shape(), x.shape());
  const int64_t heads = heads_of(x);
  RETAPE_CHECK(heads > 0 ? heads_of(query) % heads == 0 : heads_of(query) == 0, ShapeError,
               "{}: the query's {} heads cannot share {} heads of a key or value evenly", op_name,
               heads_of(query), heads);
  batch.back() = heads_of(query);
  return batch;
}

/// Whether a 16-bit operand's gradient would be rounded, and only then summed over a batch.
bool sums_narrow_gradients(const Tensor& q, const Tensor& k, const Tensor& v, const Shape& batch,
                           bool grouped) {
  if (q.dtype() == detail::widened(q.dtype()) || k.dtype() != q.dtype() || v.dtype() != q.dtype()) {
    return false;
  }
  const auto is_summed = [&](const Tensor& x) {
    return x.requires_grad() && served_batch(x, q, grouped) != batch;
  };
  return is_grad_enabled() && (is_summed(q) || is_summed(k) || is_summed(v));
}

/// `x` in four dims, with `heads` heads, and with the dims of `batch` before its last as one.
Tensor as_heads(const Tensor& x, Shape batch, int64_t heads) {
  if (batch.empty()) batch.push_back(1);
  batch.back() = heads;
  Tensor all = detail::in_batch(x, batch);
  if (all.dim() == 4) return all;
  return all.dim() == 3 ? all.unsqueeze(0) : all.flatten(0, -4);
}

Tensor as_mask(const Tensor& mask, const Shape& batch) {
  Tensor matrices = mask;
  while (matrices.dim() < 4) matrices = matrices.unsqueeze(0);
  return batch.size() <= 2 || mask.dim() <= 3 ? matrices
                                              : as_heads(matrices, batch, heads_of(matrices));
}

struct AttentionCall {
  static constexpr const char* name = op_name;
  static constexpr AutocastRule autocast = AutocastRule::lower_precision;
  AttentionOptions options;  ///< without the mask, which is an input

  Tensor compose(const Tensor& query, const Tensor& key, const Tensor& value,
                 const Tensor& mask) const {
    RETAPE_CHECK(std::min({query.dim(), key.dim(), value.dim()}) >= 2 &&
                     query.size(-1) == key.size(-1) && key.size(-2) == value.size(-2),
                 ShapeError,
                 "{}: expected a query of (..., L, E), a key of (..., S, E) and a value of "
                 "(..., S, V), got {}, {} and {}",
                 op_name, query.shape(), key.shape(), value.shape());
    RETAPE_CHECK(options.dropout_p >= 0 && options.dropout_p <= 1, ValueError,
                 "{}: dropout_p must lie between 0 and 1, got {}", op_name, options.dropout_p);
    const Shape scores_batch = detail::broadcast_shapes(
        op_name, batch_of(query), served_batch(key, query, options.enable_gqa));
    const Shape batch = detail::broadcast_shapes(op_name, scores_batch,
                                                 served_batch(value, query, options.enable_gqa));
    if (mask.defined()) {
      RETAPE_CHECK(!options.is_causal, ValueError, "{}: give attn_mask or is_causal, not both",
                   op_name);
      const Shape scores = detail::with_matrix(scores_batch, query.size(-2), key.size(-2));
      RETAPE_CHECK(detail::broadcasts_to(mask.shape(), scores), ShapeError,
                   "{}: a mask of shape {} does not broadcast to the scores' shape {}", op_name,
                   mask.shape(), scores);
    }

    if (sums_narrow_gradients(query, key, value, batch, options.enable_gqa)) {
      const bool widens_mask = mask.defined() && mask.dtype() == query.dtype();
      return compose(query.to(float32), key.to(float32), value.to(float32),
                     widens_mask ? mask.to(float32) : mask)
          .to(query.dtype());
    }

    const int64_t heads = batch.empty() ? 1 : batch.back();
    const bool heads_agree = heads_of(key) == heads_of(value);
    const auto shared_heads = [&](const Tensor& x) {
      if (heads_agree) return as_heads(x, batch, heads_of(x));
      const bool repeats = heads_of(x) != 1 && heads_of(x) != heads;
      return as_heads(repeats ? x.repeat_interleave(heads / heads_of(x), -3) : x, batch, heads);
    };
    // Without features every score is zero, as with one feature of zeros.
    const auto with_features = [](const Tensor& x) {
      return x.size(-1) > 0 ? x : x.sum(-1, {.keepdim = true});
    };
    const auto features = static_cast<double>(std::max<int64_t>(query.size(-1), 1));
    const double dropout_p = options.dropout_p < kernels::least_probability ? 0 : options.dropout_p;
    const Attention op{options.scale.value_or(1 / std::sqrt(features)), dropout_p,
                       options.is_causal, mask.defined()};
    const Tensor q = as_heads(with_features(query), batch, heads);
    const Tensor k = shared_heads(with_features(key));
    const Tensor v = shared_heads(value);
    const Tensor masks = mask.defined() ? as_mask(mask, batch) : Tensor();
    // The op keeps one seed, from which it could not draw again for each sample of a vmap.
    const bool draws_for_samples = dropout_p > 0 && detail::thread_state.transforms.vmaps > 0;
    Tensor output = draws_for_samples ? op.composed(q, k, v, masks) : call(op, q, k, v, masks);
    if (batch.size() == 2) return output;
    return output.contiguous().view(detail::with_matrix(batch, query.size(-2), value.size(-1)));
  }
};

}  // namespace

Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const AttentionOptions& options) {
  AttentionCall op{options};
  op.options.attn_mask = Tensor();
  return detail::call_composition(op, query, key, value, options.attn_mask);
}

void detail::register_attention_ops() { OpFamily("layers").add<Attention>(); }

}  // namespace retape
