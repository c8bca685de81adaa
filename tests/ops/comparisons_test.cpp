// The composed activations, distances and losses, where they differ from a plain formula.

#include "retape/ops/autocast.h"
#include "support/check.h"
#include "support/values.h"

namespace retape::testing {

TEST_CASE("8-bit integers become floats before they are subtracted, negated or multiplied") {
  for (const DType dtype : {uint8, int8}) {
    const Tensor a = tensor({{0, 100, 3}, {90, 1, 120}}).to(dtype);
    const Tensor b = a.flip(0);
    const Tensor x = a.to(float32);
    const Tensor y = b.to(float32);
    const Tensor same = ones(2, {.dtype = dtype});
    CHECK_SAME(pairwise_distance(a, b), pairwise_distance(x, y));
    CHECK_SAME(softmin(a, 1, {.dtype = float32}), (-x).softmax(1));
    CHECK_SAME(cosine_embedding_loss(a, b, same), cosine_embedding_loss(x, y, same));
    CHECK_SAME(margin_ranking_loss(a, b, b), (y * (y - x)).relu().mean());
    CHECK_SAME(triplet_margin_loss(a, b, a), triplet_margin_loss(x, y, x));
  }
}

TEST_CASE("threshold compares exactly") {
  constexpr int64_t large = int64_t{1} << 60;
  CHECK(values(threshold(tensor({-2, -1, 0}), -1.5, 7)) == Values{7, -1, 0});
  CHECK(values(threshold(tensor({large, large + 1}), large, 0) > 0) == Values{0, 1});
  CHECK_SAME(threshold(tensor({nan, 0.5, inf}), 0.5, 2), tensor({nan, 2.0, inf}));
  CHECK_ERROR(ValueError, "threshold", threshold(tensor({1}).to(uint8), 1, 300));
}

TEST_CASE("gumbel_softmax draws classes with the softmax's probabilities") {
  manual_seed(0);
  const Tensor chances = tensor({0.1, 0.0, 0.6, 0.3});
  const Tensor draws = gumbel_softmax(chances.log().expand({4000, 4}), {.tau = 0.5, .hard = true});
  CHECK(((draws == 0) | (draws == 1)).all().item<bool>());
  CHECK_SAME(draws.sum(1), ones(4000));
  CHECK_CLOSE(draws.mean(0), chances, {.rtol = 0.15, .atol = 0});
}

TEST_CASE("a hard gumbel_softmax picks the soft one's largest class, and has its gradient") {
  const Tensor logits = randn({3, 4}, {.requires_grad = true});
  std::vector<Tensor> seen;
  for (const bool hard : {false, true}) {
    manual_seed(1);
    const Tensor y = gumbel_softmax(logits, {.hard = hard});
    seen.push_back(y.argmax(1));
    seen.push_back(autograd::grad({(y * arange(4)).sum()}, {logits})[0]);
  }
  CHECK_SAME(seen[2], seen[0]);
  CHECK_SAME(seen[3], seen[1]);
  CHECK_ERROR(ValueError, "tau must be positive", gumbel_softmax(logits, {.tau = 0}));
}

TEST_CASE("pdist lists the pairs row by row, and takes equal points") {
  const Tensor points = tensor({{0.0}, {1.0}, {1.0}, {7.0}}).requires_grad_();
  const Tensor distances = pdist(points);
  CHECK(values(distances) == Values{1, 1, 7, 0, 6, 6});
  distances.sum().backward();
  CHECK(values(points.grad()) == Values{-3, 0, 0, 3});
  for (const int64_t count : {129, 130, 300}) {
    const Tensor line = arange(count, {.dtype = float64}).square();
    const Tensor pairs = triu_indices(count, count, 1);
    CHECK_CLOSE(pdist(line.unsqueeze(1)), line[pairs[1]] - line[pairs[0]]);
  }
  CHECK_SAME(pdist(ones({1, 3})), zeros(0));
  CHECK_SAME(pdist(ones({3, 0})), zeros(3));
}

TEST_CASE("a count of zero has no loss at a rate of zero") {
  CHECK(poisson_nll_loss(tensor({-inf}), zeros(1), {.full = true}).item<double>() == 0);
  CHECK(poisson_nll_loss(zeros(1), zeros(1), {.log_input = false, .eps = 0}).item<double>() == 0);
}

TEST_CASE("the losses refuse operands that would be paired wrongly") {
  const Tensor column = ones({3, 1});
  const Tensor row = ones(3);
  CHECK_ERROR(ShapeError, "both be stretched", gaussian_nll_loss(column, row, 1.0));
  CHECK_ERROR(ShapeError, "both be stretched", poisson_nll_loss(column, row));
  CHECK_ERROR(ShapeError, "equally many dims", margin_ranking_loss(column, column, row));
  CHECK_ERROR(ShapeError, "a 1-d target", cosine_embedding_loss(column, column, column));
  CHECK_ERROR(ShapeError, "var must have", gaussian_nll_loss(ones({2, 3}), ones({2, 3}), row));
  CHECK_ERROR(ValueError, "var cannot be negative", gaussian_nll_loss(row, row, -row));
}

TEST_CASE("under autocast these losses run in float32, and bilinear takes mixed dtypes") {
  const Tensor x = rand({3, 2}).to(bfloat16);
  const Autocast mixed(x.device(), {.dtype = bfloat16});
  CHECK(triplet_margin_loss(x, x, x).dtype() == float32);
  CHECK(ctc_loss(x, tensor({1}), tensor(3), tensor(1)).dtype() == float32);
  CHECK(bilinear(x, x, ones({1, 2, 2})).dtype() == float32);
}

}  // namespace retape::testing
