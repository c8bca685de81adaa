// Losses that compare embeddings or scores with each other, up to a margin.

#include "families.h"
#include "loss/loss_op.h"
#include "retape/core/layout.h"
#include "retape/ops/registry.h"
#include "retape/tensor.h"

namespace retape {
namespace {

/// With equal ranks, a (N, 1) and a (N) cannot pair every sample with every other by mistake.
void check_margin_operands(const char* op, const Tensor& a, const Tensor& b, const Tensor& c) {
  RETAPE_CHECK(a.dim() == b.dim() && a.dim() == c.dim(), ShapeError,
               "{}: the three operands must have equally many dims, got shapes {}, {} and {}", op,
               a.shape(), b.shape(), c.shape());
  detail::broadcast_shapes(op, detail::broadcast_shapes(op, a.shape(), b.shape()), c.shape());
}

void check_margin_dtype(const char* op, DType dtype, bool is_defined) {
  RETAPE_CHECK(is_defined, DTypeError,
               "{}: it is not defined for {}; convert the operands with to()", op, dtype);
}

struct CosineEmbeddingLossCall {
  static constexpr const char* name = "cosine_embedding_loss";

  static Tensor compute(const Tensor& x1, const Tensor& x2, const Tensor& target,
                        const MarginLossOptions& options) {
    detail::check_reduction(name, options.reduction);
    RETAPE_CHECK(target.dim() <= 1 && x1.dim() == target.dim() + 1 && x2.dim() == x1.dim(),
                 ShapeError,
                 "{}: expected two matrices and a 1-d target, or two vectors and a 0-d one, got "
                 "shapes {}, {} and {}",
                 name, x1.shape(), x2.shape(), target.shape());
    check_margin_operands(name, x1, x2, target.unsqueeze(-1));
    const DType dtype = result_type(x1, x2);
    check_margin_dtype(name, dtype, !is_complex(dtype));
    const detail::LossPrecision wide(dtype);
    const Tensor cosine = cosine_similarity(wide(x1), wide(x2), -1, {.eps = 1e-6});
    const Tensor sign = target.to(cosine.dtype());
    const Tensor apart = where(sign == -1, (cosine - options.margin).clamp_min(0), 0);
    return wide.reduced(where(sign == 1, 1 - cosine, apart), options.reduction);
  }
};

struct MarginRankingLossCall {
  static constexpr const char* name = "margin_ranking_loss";

  static Tensor compute(const Tensor& x1, const Tensor& x2, const Tensor& target,
                        const MarginLossOptions& options) {
    detail::check_reduction(name, options.reduction);
    check_margin_operands(name, x1, x2, target);
    const DType dtype = promote_types(result_type(x1, x2), target.dtype());
    check_margin_dtype(name, dtype, dtype != bool_ && !is_complex(dtype));
    const detail::LossPrecision wide(dtype);
    const Tensor shortfall = options.margin - wide(target) * (wide(x1) - wide(x2));
    return wide.reduced(shortfall.clamp_min(0), options.reduction);
  }
};

struct TripletMarginLossCall {
  static constexpr const char* name = "triplet_margin_loss";

  static Tensor compute(const Tensor& anchor, const Tensor& positive, const Tensor& negative,
                        const TripletMarginLossOptions& options) {
    detail::check_reduction(name, options.reduction);
    RETAPE_CHECK(options.margin > 0, ValueError, "{}: the margin must be positive, got {}", name,
                 options.margin);
    check_margin_operands(name, anchor, positive, negative);
    const DType dtype = promote_types(result_type(anchor, positive), negative.dtype());
    check_margin_dtype(name, dtype, dtype != bool_);
    const detail::LossPrecision wide(dtype);
    const Tensor from = wide(anchor);
    const Tensor like = wide(positive);
    const Tensor unlike = wide(negative);
    const auto distance = [&](const Tensor& a, const Tensor& b) {
      return pairwise_distance(a, b, {options.p, options.eps});
    };
    Tensor apart = distance(from, unlike);
    if (options.swap) apart = minimum(apart, distance(like, unlike));
    const Tensor losses = (distance(from, like) - apart + options.margin).clamp_min(0);
    return is_complex(dtype) ? detail::reduce_losses(losses, options.reduction)
                             : wide.reduced(losses, options.reduction);
  }
};

}  // namespace

Tensor cosine_embedding_loss(const Tensor& input1, const Tensor& input2, const Tensor& target,
                             const MarginLossOptions& options) {
  return detail::call_loss<CosineEmbeddingLossCall>(input1, input2, target, options);
}

Tensor margin_ranking_loss(const Tensor& input1, const Tensor& input2, const Tensor& target,
                           const MarginLossOptions& options) {
  return detail::call_loss<MarginRankingLossCall>(input1, input2, target, options);
}

Tensor triplet_margin_loss(const Tensor& anchor, const Tensor& positive, const Tensor& negative,
                           const TripletMarginLossOptions& options) {
  return detail::call_loss<TripletMarginLossCall>(anchor, positive, negative, options);
}

void detail::register_margin_loss_ops() {
  OpFamily("losses").add_composites(
      {"cosine_embedding_loss", "margin_ranking_loss", "triplet_margin_loss"});
}

}  // namespace retape
