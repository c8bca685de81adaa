#include "support/check.h"
#include "support/values.h"

namespace retape::testing {
namespace {

constexpr auto none = Reduction::none;

Tensor gradient(const Tensor& losses, const Tensor& x, bool create_graph = false) {
  return autograd::grad({losses.sum()}, {x},
                        {.retain_graph = true, .create_graph = create_graph})[0];
}

}  // namespace

TEST_CASE("an ignored row has no class weight and no part in the mean, smoothed or not") {
  const Tensor logits = tensor({{0.0, 1.0}, {50.0, -50.0}, {2.0, 0.0}}, {.requires_grad = true});
  const Tensor target = tensor({0, -100, 1});
  const Tensor weight = tensor({1.0, 3.0});
  CHECK_CLOSE(cross_entropy(logits, target, {.weight = weight}), tensor(1.92351143));
  CHECK_CLOSE(nll_loss(logits.log_softmax(1), target, {.weight = weight}), tensor(1.92351143));

  const Tensor smooth = cross_entropy(logits, target, {.weight = weight, .label_smoothing = 0.2});
  CHECK_CLOSE(smooth, tensor(1.75782811));
  for (const bool recorded : {false, true}) {
    CHECK_CLOSE(gradient(smooth, logits, recorded),
                tensor({{-0.14431757, 0.14431757}, {0.0, 0.0}, {0.59155795, -0.59155795}}));
  }
}

TEST_CASE("cross_entropy takes probabilities, and their mean is over the samples") {
  const Tensor logits = tensor({{0.0, 1.0}, {50.0, -50.0}, {2.0, 0.0}});
  const Tensor target = tensor({{0.25, 0.75}, {1.0, 0.0}, {0.5, 0.5}});
  CrossEntropyOptions options{.weight = tensor({1.0, 3.0}), .label_smoothing = 0.2};
  const Tensor expected = tensor({1.05182805, 30.0, 3.25385602});
  CHECK_CLOSE(cross_entropy(logits, target, options), expected.mean());
  options.reduction = none;
  CHECK_CLOSE(cross_entropy(logits, target, options), expected);
}

TEST_CASE("masked classes and ignored rows put no NaN in a loss or its gradient") {
  const Tensor scores = tensor({{-inf, 0.0}, {-inf, 0.0}}, {.requires_grad = true});
  const Tensor target = tensor({-100, 1});
  const Tensor weight = tensor({2.0, 3.0});
  CHECK_SAME(cross_entropy(scores, target, {.weight = weight, .reduction = none}), zeros(2));
  CHECK_SAME(nll_loss(scores, target, {.weight = weight, .reduction = none}), zeros(2));

  const Tensor nothing = tensor({-100, -100});
  for (const Tensor& loss : {cross_entropy(scores, nothing), nll_loss(scores, nothing)}) {
    CHECK_SAME(loss, tensor(nan));
    CHECK_SAME(gradient(loss, scores), zeros({2, 2}));
    CHECK_SAME(gradient(loss, scores, true), zeros({2, 2}));
  }
}

TEST_CASE("16-bit losses are summed in float") {
  const Tensor scores = full({4096, 2}, -100.0).to(float16);
  const Tensor target = zeros(4096, {.dtype = int64});
  CHECK(nll_loss(scores, target).item<double>() == 100);
  CHECK(mse_loss(scores, scores * 0, {.weight = ones_like(scores)}).item<double>() == 10000);
  CHECK(kl_div(scores, ones_like(scores), {Reduction::batchmean}).item<double>() == 200);
}

TEST_CASE("a weighted mean divides by the weights, except in huber_loss") {
  const Tensor x = tensor({0.5, 3.0});
  const Tensor weight = tensor({2.0, 6.0});
  CHECK_CLOSE(mse_loss(x, zeros(2), {.weight = weight}), tensor(54.5 / 8));
  CHECK_CLOSE(l1_loss(x, zeros(2), {.weight = weight}), tensor(19.0 / 8));
  CHECK_CLOSE(huber_loss(x, zeros(2), {.delta = 2, .weight = weight}), tensor(24.25 / 2));
  CHECK_CLOSE(smooth_l1_loss(x, zeros(2), {none, 2}), tensor({0.0625, 2.0}));
}

TEST_CASE("the binary losses are finite for certain predictions") {
  const Tensor target = tensor({0.0, 1.0, 0.0, 1.0});
  const Tensor p = tensor({0.0, 0.0, 1.0, 1.0}, {.requires_grad = true});
  const Tensor losses = binary_cross_entropy(p, target, {.reduction = none});
  CHECK_CLOSE(losses, tensor({0.0, 100.0, 100.0, 0.0}));
  CHECK_CLOSE(gradient(losses, p), tensor({1.0, -1e12, 1e12, -1.0}));

  const Tensor x = tensor({-300.0, -300.0, 300.0, 300.0}, {.requires_grad = true});
  const Tensor from_logits =
      binary_cross_entropy_with_logits(x, target, {.reduction = none, .pos_weight = tensor(2.0)});
  CHECK_CLOSE(from_logits, tensor({0.0, 600.0, 300.0, 0.0}));
  CHECK_CLOSE(gradient(from_logits, x), tensor({0.0, -2.0, 1.0, 0.0}));
}

TEST_CASE("kl_div counts a target of zero as nothing") {
  CHECK_CLOSE(kl_div(tensor({-2.0, -1.0}), tensor({0.0, 1.0}), {none}), tensor({0.0, 1.0}));
}

TEST_CASE("an elementwise loss stretches one operand, but never both") {
  using Loss = Tensor (*)(const Tensor&, const Tensor&);
  const std::vector<Loss> losses = {
      [](const Tensor& a, const Tensor& b) { return mse_loss(a, b); },
      [](const Tensor& a, const Tensor& b) { return l1_loss(a, b); },
      [](const Tensor& a, const Tensor& b) { return smooth_l1_loss(a, b); },
      [](const Tensor& a, const Tensor& b) { return smooth_l1_loss(a, b, {.beta = 0}); },
      [](const Tensor& a, const Tensor& b) { return huber_loss(a, b); },
      [](const Tensor& a, const Tensor& b) { return kl_div(a, b); }};
  const Tensor row = tensor({0.2, 0.3, 0.5});
  const Tensor column = row.flip(0).unsqueeze(1);
  const Tensor square = column.expand({3, 3});
  for (const Loss loss : losses) {
    CHECK_ERROR(ShapeError, "input (3, 1) and the target (3,)", loss(column, row));
    CHECK_ERROR(ShapeError, "squeeze or reshape", loss(row, column));
    CHECK_ERROR(ShapeError, "to (2, 3, 3)", loss(ones({2, 1, 3}), square));
    CHECK_CLOSE(loss(square, row), loss(square, row.expand({3, 3})));
    CHECK_CLOSE(loss(row, square), loss(row.expand({3, 3}), square));
    CHECK_CLOSE(loss(column.t(), row), loss(row.flip(0), row));
    CHECK_CLOSE(loss(column.narrow(0, 0, 1), row.narrow(0, 0, 1)), loss(tensor(0.5), tensor(0.2)));
  }
}

TEST_CASE("cross entropy over any number of classes is right, whatever a row's neighbours hold") {
  for (int64_t classes = 1; classes <= 18; ++classes) {
    CAPTURE(classes);
    const Tensor values = randn({71, classes}) * 5;
    const Tensor target = randint(0, classes, {71});
    values[3] = nan;
    target[3] = -100;
    const Tensor counted = (target >= 0).unsqueeze(1);
    const Tensor chosen = (arange(classes) == target.unsqueeze(1)).to(float64);
    const Tensor exponentials = values.to(float64).exp();
    const Tensor softmax = exponentials / exponentials.sum(1, {.keepdim = true});
    for (const double smoothing : {0.0, 0.25}) {
      const Tensor shares = chosen * (1 - smoothing) + smoothing / static_cast<double>(classes);
      for (const DType dtype : {float32, float64}) {
        const Tolerance close = dtype == float32 ? Tolerance{2e-6, 1e-6} : Tolerance{1e-13, 1e-14};
        const Tensor logits = values.to(dtype).clone().requires_grad_();
        const CrossEntropyOptions options{.reduction = none, .label_smoothing = smoothing};
        const Tensor losses = cross_entropy(logits, target, options);
        CHECK_CLOSE(losses, where(counted, -shares * softmax.log(), 0).sum(1).to(dtype), close);
        CHECK_CLOSE(gradient(losses, logits), where(counted, softmax - shares, 0).to(dtype), close);
        CHECK_SAME(cross_entropy(logits.narrow(0, 37, 1), target.narrow(0, 37, 1), options),
                   losses.narrow(0, 37, 1));
      }
    }
  }
}

TEST_CASE("losses refuse bad operands") {
  const Tensor x = full({2, 3}, 0.5);
  const Tensor classes = tensor({0, 1});
  constexpr auto batchmean = Reduction::batchmean;
  CHECK_ERROR(ValueError, "mse_loss: the reduction batchmean", mse_loss(x, x, {batchmean}));
  CHECK_ERROR(ValueError, "kl_div alone", cross_entropy(x, classes, {.reduction = batchmean}));
  CHECK_ERROR(ValueError, "label_smoothing", cross_entropy(x, classes, {.label_smoothing = -0.1}));
  CHECK_ERROR(ValueError, "not probabilities", cross_entropy(x, x, {.ignore_index = 1}));
  CHECK_ERROR(ShapeError, "each of 3 classes", cross_entropy(x, classes, {.weight = ones(2)}));
  CHECK_ERROR(DTypeError, "the weight is float64", nll_loss(x, classes, {ones(3).to(float64)}));
  CHECK_ERROR(AutogradError, "in the weight", nll_loss(x, classes, {ones(3).requires_grad_()}));
  CHECK_ERROR(IndexError, "nll_loss: index 3", nll_loss(x, tensor({0, 3})));
  CHECK_ERROR(IndexError, "target -1", cross_entropy(x, tensor({0, -1}), {.weight = ones(3)}));
  CHECK_ERROR(ShapeError, "l1_loss", l1_loss(x, ones(2)));
  CHECK_ERROR(ShapeError, "the weight must have", mse_loss(x, x, {.weight = ones(3)}));
  CHECK_ERROR(ValueError, "beta cannot be negative", smooth_l1_loss(x, x, {.beta = -1}));
  CHECK_ERROR(ValueError, "delta must be positive", huber_loss(x, x, {.delta = 0}));
  CHECK_ERROR(ValueError, "the input must lie between", binary_cross_entropy(x * nan, x));
  CHECK_ERROR(ValueError, "the target must lie between", binary_cross_entropy(x, x + 1));
  CHECK_ERROR(ShapeError, "the target must have", binary_cross_entropy_with_logits(x, x[0]));
  CHECK_ERROR(ShapeError, "does not broadcast", binary_cross_entropy(x, x, {ones({2, 2, 3})}));
  CHECK_ERROR(DTypeError, "kl_div", kl_div(x, x.to(int64)));
}

}  // namespace retape::testing
