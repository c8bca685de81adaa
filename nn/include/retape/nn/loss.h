#pragma once

#include <cstdint>

#include "retape/nn/clone.h"
#include "retape/ops/loss.h"
#include "retape/ops/normalization.h"

namespace retape {
namespace detail {

/// A loss function with its options, which become its members. Those that are tensors are buffers.
template <class Options, Tensor (*Function)(const Tensor&, const Tensor&, const Options&)>
struct RETAPE_API Loss : ClonableModule, Options {
  explicit Loss(const Options& options = {}) : Options(options) {
    // With handles of its own, `to` leaves the caller's tensors alone.
    for_each_buffer([](const char* /*name*/, Tensor& buffer) {
      if (buffer.defined()) buffer = buffer.detach();
    });
  }

  void members(nn::Visitor& visitor) override {
    for_each_buffer([&](const char* name, Tensor& buffer) { visitor.buffer(name, buffer); });
  }
  Tensor forward(const Tensor& input, const Tensor& target) const {
    return Function(input, target, *this);
  }
  Tensor operator()(const Tensor& input, const Tensor& target) const {
    check_callable(*this);
    return forward(input, target);
  }

 private:
  template <class F>
  void for_each_buffer([[maybe_unused]] const F& visit) {
    if constexpr (requires(Options o) { o.weight; }) visit("weight", this->weight);
    if constexpr (requires(Options o) { o.pos_weight; }) visit("pos_weight", this->pos_weight);
  }
};

/// As Loss, for a function of three operands whose options hold no tensor.
template <class Options, auto Function, class Third = Tensor>
struct RETAPE_API LossOfThree : ClonableModule, Options {
  explicit LossOfThree(const Options& options = {}) : Options(options) {}

  void members(nn::Visitor& /*visitor*/) override {}
  Tensor forward(const Tensor& first, const Tensor& second, const Third& third) const {
    return Function(first, second, third, *this);
  }
  Tensor operator()(const Tensor& first, const Tensor& second, const Third& third) const {
    check_callable(*this);
    return forward(first, second, third);
  }
};

}  // namespace detail

namespace nn {

struct RETAPE_API CrossEntropyLoss : detail::Loss<CrossEntropyOptions, cross_entropy>,
                                     detail::WithClone<CrossEntropyLoss> {
  using Loss::Loss;
};

struct RETAPE_API NLLLoss : detail::Loss<NllLossOptions, nll_loss>, detail::WithClone<NLLLoss> {
  using Loss::Loss;
};

struct RETAPE_API MSELoss : detail::Loss<LossOptions, mse_loss>, detail::WithClone<MSELoss> {
  using Loss::Loss;
};

struct RETAPE_API L1Loss : detail::Loss<LossOptions, l1_loss>, detail::WithClone<L1Loss> {
  using Loss::Loss;
};

struct RETAPE_API SmoothL1Loss : detail::Loss<SmoothL1LossOptions, smooth_l1_loss>,
                                 detail::WithClone<SmoothL1Loss> {
  using Loss::Loss;
};

struct RETAPE_API HuberLoss : detail::Loss<HuberLossOptions, huber_loss>,
                              detail::WithClone<HuberLoss> {
  using Loss::Loss;
};

struct RETAPE_API BCELoss : detail::Loss<BinaryCrossEntropyOptions, binary_cross_entropy>,
                            detail::WithClone<BCELoss> {
  using Loss::Loss;
};

struct RETAPE_API BCEWithLogitsLoss
    : detail::Loss<BinaryCrossEntropyWithLogitsOptions, binary_cross_entropy_with_logits>,
      detail::WithClone<BCEWithLogitsLoss> {
  using Loss::Loss;
};

struct RETAPE_API KLDivLoss : detail::Loss<KlDivOptions, kl_div>, detail::WithClone<KLDivLoss> {
  using Loss::Loss;
};

/// The layer of `poisson_nll_loss`.
struct RETAPE_API PoissonNLLLoss : detail::Loss<PoissonNllLossOptions, poisson_nll_loss>,
                                   detail::WithClone<PoissonNLLLoss> {
  using Loss::Loss;
};

/// The layer of `gaussian_nll_loss`.
struct RETAPE_API GaussianNLLLoss
    : detail::LossOfThree<GaussianNllLossOptions, gaussian_nll_loss, Operand>,
      detail::WithClone<GaussianNLLLoss> {
  using LossOfThree::LossOfThree;
};

/// The layer of `cosine_embedding_loss`.
struct RETAPE_API CosineEmbeddingLoss
    : detail::LossOfThree<MarginLossOptions, cosine_embedding_loss>,
      detail::WithClone<CosineEmbeddingLoss> {
  using LossOfThree::LossOfThree;
};

/// The layer of `margin_ranking_loss`.
struct RETAPE_API MarginRankingLoss : detail::LossOfThree<MarginLossOptions, margin_ranking_loss>,
                                      detail::WithClone<MarginRankingLoss> {
  using LossOfThree::LossOfThree;
};

/// The layer of `triplet_margin_loss`.
struct RETAPE_API TripletMarginLoss
    : detail::LossOfThree<TripletMarginLossOptions, triplet_margin_loss>,
      detail::WithClone<TripletMarginLoss> {
  using LossOfThree::LossOfThree;
};

/// The layer of `ctc_loss`.
struct RETAPE_API CTCLoss : detail::ClonableModule, CtcLossOptions, detail::WithClone<CTCLoss> {
  explicit CTCLoss(const CtcLossOptions& options = {}) : CtcLossOptions(options) {}
  void members(Visitor& /*visitor*/) override {}
  Tensor forward(const Tensor& log_probs, const Tensor& targets, const Tensor& input_lengths,
                 const Tensor& target_lengths) const {
    return ctc_loss(log_probs, targets, input_lengths, target_lengths, *this);
  }
  Tensor operator()(const Tensor& log_probs, const Tensor& targets, const Tensor& input_lengths,
                    const Tensor& target_lengths) const {
    detail::check_callable(*this);
    return forward(log_probs, targets, input_lengths, target_lengths);
  }
};

struct RETAPE_API CosineSimilarity : detail::ClonableModule,
                                     CosineSimilarityOptions,
                                     detail::WithClone<CosineSimilarity> {
  explicit CosineSimilarity(int64_t along = 1, const CosineSimilarityOptions& options = {})
      : CosineSimilarityOptions(options), dim(along) {}
  void members(Visitor& /*visitor*/) override {}
  Tensor forward(const Tensor& x1, const Tensor& x2) const {
    return cosine_similarity(x1, x2, dim, *this);
  }
  Tensor operator()(const Tensor& x1, const Tensor& x2) const {
    detail::check_callable(*this);
    return forward(x1, x2);
  }

  int64_t dim;
};

}  // namespace nn
}  // namespace retape
