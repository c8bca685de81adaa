#include "ops/samples/samples.h"

namespace retape::testing {

/// Made inside the call, since a sample's inputs all get gradients and these have none.
static Tensor weights_for(const Tensor& x) { return 1 + arange(x.size(1), x.options()) / 16; }

SAMPLES(class_losses) {
  const Tensor target = tensor({18, -100, 0});
  const Tensor image = tensor({{0, 2}, {1, 1}});
  sample("cross_entropy", {reals({3, 19}), target}, OF(cross_entropy(a, b)));
  sample("cross_entropy", {reals({3, 19}), target},
         OF(cross_entropy(a, b, {.reduction = Reduction::sum, .label_smoothing = 0.3})));
  sample("cross_entropy", {reals({3, 19}), target},
         OF(cross_entropy(a, b, {.weight = weights_for(a), .label_smoothing = 0.2})));
  sample("cross_entropy", {reals({2, 3, 2}), image},
         OF(cross_entropy(a, b, {weights_for(a), 2, Reduction::none})));
  sample("cross_entropy", {reals(3), tensor(1)}, OF(cross_entropy(a, b)));
  sample("cross_entropy", {reals({2, 3, 2}), probabilities({2, 3, 2}), positive(3)},
         OF(cross_entropy(a, b, {.weight = c, .label_smoothing = 0.2})));

  sample("nll_loss", {reals({3, 19}), target}, OF(nll_loss(a, b, {.weight = weights_for(a)})));
  sample("nll_loss", {reals({2, 3, 2}), image},
         OF(nll_loss(a, b, {.ignore_index = 2, .reduction = Reduction::none})));
}

SAMPLES(element_losses) {
  constexpr auto none = Reduction::none;
  sample("mse_loss", {reals({2, 19}), reals({2, 1})}, OF(mse_loss(a, b)));
  sample("mse_loss", {reals(3), reals(3), positive(3)}, OF(mse_loss(a, b, {.weight = c})));
  sample("l1_loss", {reals(3), reals(3), positive(3)}, OF(l1_loss(a, b, {Reduction::sum, c})));
  sample("l1_loss", {complexes(3), reals(3)}, OF(l1_loss(a, b)));
  sample("smooth_l1_loss", {reals(19), reals(19)}, OF(smooth_l1_loss(a, b, {none, 1.3})));
  sample("smooth_l1_loss", {reals(3), reals(3)}, OF(smooth_l1_loss(a, b, {.beta = 0})));
  sample("huber_loss", {reals(19), reals(19), positive(19)}, OF(huber_loss(a, b, {none, 1.3, c})));
  sample("binary_cross_entropy", {probabilities(19), probabilities(19), positive(1)},
         OF(binary_cross_entropy(a, b, {c, Reduction::sum})));
  sample("binary_cross_entropy_with_logits", {reals(19), probabilities(19)},
         OF(binary_cross_entropy_with_logits(a, b, {.reduction = none})));
  sample("binary_cross_entropy_with_logits", {reals({2, 3}), probabilities({2, 3}), positive(3)},
         OF(binary_cross_entropy_with_logits(a, b, {.weight = c, .pos_weight = weights_for(a)})));
  sample("kl_div", {reals({2, 3}), probabilities({2, 3})},
         OF(kl_div(a, b, {.reduction = Reduction::batchmean})));
  sample("kl_div", {reals(3), reals(3)}, OF(kl_div(a, b, {.log_target = true})));
}

}  // namespace retape::testing
