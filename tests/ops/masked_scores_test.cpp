// Scores of minus infinity, and other extremes, in logsumexp, the class losses and attention.

#include <cmath>

#include "support/check.h"
#include "support/values.h"

namespace retape::testing {
namespace {

/// Checks the fused and the recorded gradient of the sum, and the gradient of its first element.
void check_derivatives(const Tensor& loss, const Tensor& x, const Tensor& first,
                       const Tensor& second) {
  CHECK_CLOSE(autograd::grad({loss.sum()}, {x}, {.retain_graph = true})[0], first);
  const Tensor recorded = autograd::grad({loss.sum()}, {x}, {.create_graph = true})[0];
  CHECK_CLOSE(recorded, first);
  CHECK_CLOSE(autograd::grad({recorded.flatten()[0]}, {x}, {.retain_graph = true})[0], second);
}

}  // namespace

TEST_CASE("an unreachable row of logsumexp has no derivatives") {
  const Tensor x = leaf({{3, 3}, {-inf, -inf}});
  check_derivatives(x.logsumexp(1).logsumexp(0), x, leaf({{0.5, 0.5}, {0, 0}}),
                    leaf({{0.25, -0.25}, {0, 0}}));
}

TEST_CASE("the gradient of logsumexp adds up to 1 at any size") {
  const Tensor huge = full(2, -1e9, {.requires_grad = true});
  check_derivatives(huge.logsumexp(0), huge, full(2, 0.5), tensor({0.25, -0.25}));
  const Tensor x = leaf({{inf, 1e300, -inf}, {inf, inf, 0}});
  check_derivatives(x.logsumexp(1), x, leaf({{1, 0, 0}, {0.5, 0.5, 0}}), zeros_like(x));
}

TEST_CASE("a masked class without a share adds nothing to cross_entropy") {
  const Tensor x = leaf({{2, 2, -inf}, {-inf, -inf, -inf}});
  const Tensor bend = leaf({{0.25, -0.25, 0}, {0, 0, 0}});
  const Tensor soft =
      cross_entropy(x, leaf({{0.25, 0.75, 0}, {0, 0, 0}}).detach(), {.reduction = Reduction::none});
  CHECK_CLOSE(soft, leaf({std::log(2), 0}));
  check_derivatives(soft, x, leaf({{0.25, -0.25, 0}, {0, 0, 0}}), bend);

  // The second row is first ignored, and then belongs to a class without weight.
  const Tensor weight = leaf({1, 1, 0}).detach();
  for (const int64_t idle : {-100, 2}) {
    const Tensor hard = cross_entropy(x, tensor({int64_t{0}, idle}), {.weight = weight});
    CHECK_CLOSE(hard, leaf(std::log(2)));
    check_derivatives(hard, x, leaf({{-0.5, 0.5, 0}, {0, 0, 0}}), bend);
    CHECK_CLOSE(nll_loss(x, tensor({int64_t{0}, idle}), {.weight = weight}), leaf(-2));
  }

  const Tensor smooth =
      cross_entropy(x, tensor({0, -100}), {.weight = weight, .label_smoothing = 0.3});
  CHECK_CLOSE(smooth, leaf(0.9 * std::log(2)));
  check_derivatives(smooth, x, leaf({{-0.35, 0.35, 0}, {0, 0, 0}}), 0.9 * bend);
}

TEST_CASE("label smoothing does not overflow over classes masked with the lowest float") {
  const Tensor x = tensor({{0.0, -3e38, -3e38, -3e38}});
  CHECK_CLOSE(cross_entropy(x, tensor({0}), {.label_smoothing = 0.1}), tensor(2.25e37));
}

TEST_CASE("a query that sees no key has no second derivatives in attention") {
  const Tensor q = leaf({{0}, {5}});
  const Tensor k = leaf({{1}, {0}, {0}}).detach();
  const Tensor mask = tensor({{true, true, true}, {false, false, false}});
  check_derivatives(scaled_dot_product_attention(q, k, k, {.attn_mask = mask}), q,
                    leaf({{2.0 / 9}, {0}}), leaf({{2.0 / 27}, {0}}));
}

}  // namespace retape::testing
