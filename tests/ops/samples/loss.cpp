#include "ops/samples/entry.h"

namespace retape::testing {
namespace {

/// Class weights have no gradient. Every input of a sample gets one, so the call makes these.
Tensor weights_for(const Tensor& x) { return 1 + arange(x.size(1), x.options()) / 16; }

Reduction reduction(Arguments& any) { return any.choice(Reduction::batchmean); }

}  // namespace

OP(cross_entropy, Operands::small) {
  const Tensor target = tensor({18, -100, 0});
  const Tensor image = tensor({{0, 2}, {1, 1}});
  SAMPLE((reals({3, 19}), target), cross_entropy(a, b));
  SAMPLE((reals({3, 19}), target),
         cross_entropy(a, b, {.reduction = Reduction::sum, .label_smoothing = 0.3}));
  SAMPLE((reals({3, 19}), target),
         cross_entropy(a, b, {.weight = weights_for(a), .label_smoothing = 0.2}));
  SAMPLE((reals({2, 3, 2}), image), cross_entropy(a, b, {weights_for(a), 2, Reduction::none}));
  SAMPLE((reals(3), tensor(1)), cross_entropy(a, b));
  SAMPLE((reals({2, 3, 2}), probabilities({2, 3, 2}), positive(3)),
         cross_entropy(a, b, {.weight = c, .label_smoothing = 0.2}));
  WILD(cross_entropy(rows(any), any.indices({2, 5}),
                     {per_channel(any), any.integer(1), reduction(any), any.real(0)}));
  WILD(cross_entropy(any.reals({2, 4}), any.indices(2),
                     {per_channel(any), any.integer(-100), reduction(any), any.real(0.1)}));
  WILD(cross_entropy(rows(any), any.fractions({2, 4, 5}),
                     {per_channel(any), any.integer(-100), reduction(any), any.real(0)}));
}

OP(soft_cross_entropy, Operands::small) {
  // This op has no function of its own. cross_entropy runs it for probabilities as the target.
  SAMPLE((reals({3, 19}), probabilities({3, 19})), cross_entropy(a, b));
  SAMPLE(
      (reals({3, 19})),
      cross_entropy(a, (arange(57, {.device = a.device()}) % 4).view({3, 19}).to(a.dtype()) / 32));
}

OP(nll_loss, Operands::small) {
  const Tensor target = tensor({18, -100, 0});
  const Tensor image = tensor({{0, 2}, {1, 1}});
  SAMPLE((reals({3, 19}), target), nll_loss(a, b, {.weight = weights_for(a)}));
  SAMPLE((reals({2, 3, 2}), image),
         nll_loss(a, b, {.ignore_index = 2, .reduction = Reduction::none}));
  WILD(
      nll_loss(rows(any), any.indices({2, 5}), {per_channel(any), any.integer(1), reduction(any)}));
}

OP(mse_loss, Operands::small) {
  SAMPLE((reals({2, 19}), reals({2, 1})), mse_loss(a, b));
  SAMPLE((reals(3), reals(3), positive(3)), mse_loss(a, b, {.weight = c}));
  WILD(mse_loss(any.reals(), any.reals(), {reduction(any), any.or_none(any.fractions())}));
}

OP(l1_loss, Operands::small) {
  SAMPLE((reals(3), reals(3), positive(3)), l1_loss(a, b, {Reduction::sum, c}));
  SAMPLE((complexes(3), reals(3)), l1_loss(a, b));
  WILD(l1_loss(any.reals(), any.reals(), {reduction(any), any.or_none(any.fractions())}));
}

OP(smooth_l1_loss, Operands::small) {
  constexpr auto none = Reduction::none;
  SAMPLE((reals(19), reals(19)), smooth_l1_loss(a, b, {none, 1.3}));
  SAMPLE((reals(3), reals(3)), smooth_l1_loss(a, b, {.beta = 0}));
  WILD(smooth_l1_loss(any.reals(), any.reals(), {reduction(any), any.real(1)}));
}

OP(huber_loss, Operands::small) {
  constexpr auto none = Reduction::none;
  SAMPLE((reals(19), reals(19), positive(19)), huber_loss(a, b, {none, 1.3, c}));
  WILD(huber_loss(any.reals(), any.reals(),
                  {reduction(any), any.real(1), any.or_none(any.fractions())}));
}

OP(binary_cross_entropy, Operands::small) {
  SAMPLE((probabilities(19), probabilities(19), positive(1)),
         binary_cross_entropy(a, b, {c, Reduction::sum}));
  WILD(binary_cross_entropy(any.fractions(), any.fractions(),
                            {any.or_none(any.fractions(3)), reduction(any)}));
}

OP(binary_cross_entropy_with_logits, Operands::small) {
  constexpr auto none = Reduction::none;
  SAMPLE((reals(19), probabilities(19)),
         binary_cross_entropy_with_logits(a, b, {.reduction = none}));
  SAMPLE((reals({2, 3}), probabilities({2, 3}), positive(3)),
         binary_cross_entropy_with_logits(a, b, {.weight = c, .pos_weight = weights_for(a)}));
  WILD(binary_cross_entropy_with_logits(
      any.reals(), any.fractions(),
      {any.or_none(any.fractions(3)), reduction(any), any.or_none(any.fractions(3))}));
}

OP(kl_div, Operands::small) {
  SAMPLE((reals({2, 3}), probabilities({2, 3})), kl_div(a, b, {.reduction = Reduction::batchmean}));
  WILD(kl_div(any.reals(), any.fractions(), {reduction(any), any.flag()}));
}

OP(kl_div_of_logs, Operands::small) {
  SAMPLE((reals(3), reals(3)), kl_div(a, b, {.log_target = true}));
}

OP(weighted_loss, Operands::small) {
  SAMPLE((reals(19), reals(19), positive(19)), mse_loss(a, b, {.weight = c}));
}

OP(gaussian_nll_loss, Operands::small) {
  SAMPLE((reals({2, 3}), reals({2, 3}), positive(2)), gaussian_nll_loss(a, b, c, {.full = true}));
  SAMPLE((reals(3), reals(3)),
         gaussian_nll_loss(a, b, any.real(0.7), {.reduction = Reduction::none}));
  WILD(gaussian_nll_loss(any.reals(), any.reals(), any.or_number(any.fractions()),
                         {any.flag(), any.real(1e-6), reduction(any)}));
}

OP(poisson_nll_loss, Operands::small) {
  SAMPLE((reals(3), positive(3)), poisson_nll_loss(a, b));
  SAMPLE((positive(3), between(1.5, 4, 3)),
         poisson_nll_loss(a, b, {false, true, 0.1, Reduction::none}));
  WILD(poisson_nll_loss(any.fractions(), any.fractions(),
                        {any.flag(), any.flag(), any.real(1e-8), reduction(any)}));
}

OP(cosine_embedding_loss, Operands::small) {
  SAMPLE((reals({3, 2}), positive({3, 2}), tensor({1, -1, -1})),
         cosine_embedding_loss(a, b, c, {any.real(-0.3), Reduction::none}));
  SAMPLE((reals(3), positive(3), tensor(1)), cosine_embedding_loss(a, b, c, {0, reduction(any)}));
}

OP(margin_ranking_loss, Operands::small) {
  SAMPLE((reals(4), positive(4), tensor({1, -1, 1, -1})),
         margin_ranking_loss(a, b, c, {any.real(0.3), reduction(any)}));
}

OP(triplet_margin_loss, Operands::small) {
  SAMPLE((reals({3, 2}), positive({3, 2}), -positive({3, 2})), triplet_margin_loss(a, b, c));
  SAMPLE((reals({3, 2}), positive({3, 2}), -positive({3, 2})),
         triplet_margin_loss(
             a, b, c, {any.real(4), any.real(3), any.real(0.1), !any.flag(), reduction(any)}));
}

// The log-probabilities are batch first, as other samples' inputs are.
OP(ctc_loss, Operands::small) {
  SAMPLE((reals({2, 4, 3}), tensor({{1, 1}, {2, 0}}), tensor({4, 3}), tensor({2, 1})),
         ctc_loss(wide(a).transpose(0, 1), b, c, d));
  SAMPLE((reals({3, 2, 3}), tensor({0, 2, 2, 2}), tensor({2, 1, 2}), tensor({2, 0, 2})),
         ctc_loss(wide(a).transpose(0, 1), b, c, d, {any.integer(1), reduction(any), !any.flag()}));
  SAMPLE((reals({3, 2}), tensor({1, 0}), tensor(3), tensor(1)),
         ctc_loss(wide(a), b, c, d, {.reduction = Reduction::none}));
}

}  // namespace retape::testing
