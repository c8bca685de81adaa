#include <cmath>

#include "support/check.h"
#include "support/values.h"

namespace retape::testing {
namespace {

constexpr CtcLossOptions each_ctc_loss = {.reduction = Reduction::none};

/// The definition: every path through (time, classes) is tried, with class 0 as the blank.
Tensor ctc_of_all_paths(const Tensor& log_probs, const std::vector<int64_t>& target) {
  const int64_t steps = log_probs.size(0);
  const int64_t classes = log_probs.size(1);
  std::vector<int64_t> matching;
  for (int64_t code = 0; code < std::llround(std::pow(classes, steps)); ++code) {
    std::vector<int64_t> path;
    std::vector<int64_t> spelt;
    for (int64_t time = 0, rest = code; time < steps; ++time, rest /= classes) {
      const int64_t label = rest % classes;
      if (label != 0 && (path.empty() || label != path.back())) spelt.push_back(label);
      path.push_back(label);
    }
    if (spelt == target) matching.insert(matching.end(), path.begin(), path.end());
  }
  return -log_probs.t().gather(0, tensor(matching).view({-1, steps})).sum(1).logsumexp(0);
}

Tensor ctc_gradient(const Tensor& losses, const Tensor& x, bool recorded = false) {
  return autograd::grad({losses.sum()}, {x}, {.retain_graph = true, .create_graph = recorded})[0];
}

}  // namespace

TEST_CASE("ctc_loss sums all alignments, and has their gradient without a log_softmax") {
  const Tensor x = randn({5, 4, 3}, {.dtype = float64, .requires_grad = true});
  const Tensor steps = tensor({5, 4, 5, 2});
  const Tensor lengths = tensor({3, 2, 0, 1});
  const auto part = [&](int64_t sample, int64_t end) {
    return x.select(1, sample).slice(0, 0, end);
  };
  const Tensor expected =
      stack({ctc_of_all_paths(part(0, 5), {1, 2, 2}), ctc_of_all_paths(part(1, 4), {2, 1}),
             ctc_of_all_paths(part(2, 5), {}), ctc_of_all_paths(part(3, 2), {2})});
  for (const Tensor& targets :
       {tensor({{1, 2, 2}, {2, 1, -1}, {0, 0, 0}, {2, 9, 9}}), tensor({1, 2, 2, 2, 1, 2})}) {
    const Tensor losses = ctc_loss(x, targets, steps, lengths, each_ctc_loss);
    CHECK_CLOSE(losses, expected, {1e-13, 1e-13});
    for (const bool recorded : {false, true}) {
      CHECK_CLOSE(ctc_gradient(losses, x, recorded), ctc_gradient(expected, x), {1e-13, 1e-13});
    }
  }
}

TEST_CASE("ctc_loss of a long float32 sequence is as exact as its dtype") {
  const Tensor x = randn({200, 1, 5}).log_softmax(2).requires_grad_();
  const Tensor exact = x.detach().to(float64).requires_grad_();
  const Tensor target = randint(1, 5, {1, 140});
  const auto loss = [&](const Tensor& log_probs) {
    return ctc_loss(log_probs, target, tensor({200}), tensor({140}), each_ctc_loss);
  };
  REQUIRE(loss(x).isfinite().item<bool>());
  const Tensor grad = ctc_gradient(loss(x), x);
  CHECK_CLOSE(grad, ctc_gradient(loss(exact), exact).to(float32), {1e-6, 1e-7});
  CHECK_CLOSE(grad.sum(2), -ones({200, 1}), {1e-6, 0});
}

TEST_CASE("ctc_loss takes impossible classes and targets, and reads nothing beyond a length") {
  const Tensor x = tensor({{{-inf, -1.0}, {-1.0, -1.0}, {nan, nan}},
                           {{-2.0, -inf}, {-1.0, -1.0}, {nan, nan}},
                           {{nan, inf}, {nan, nan}, {nan, nan}}})
                       .requires_grad_();
  const Tensor targets = tensor({1, 1, 1});
  const Tensor steps = tensor({2, 2, 0});
  const Tensor lengths = tensor({1, 2, 0});
  CHECK(values(ctc_loss(x, targets, steps, lengths, each_ctc_loss)) == Values{3, inf, 0});
  for (const bool zeroed : {false, true}) {
    const Tensor loss = ctc_loss(x, targets, steps, lengths, {0, Reduction::sum, zeroed});
    CHECK(loss.item<double>() == (zeroed ? 3 : inf));
    Tensor expected = zeros({3, 3, 2});
    expected(0, 0, 1) = -1;
    expected(1, 0, 0) = -1;
    for (const bool recorded : {false, true}) CHECK_SAME(ctc_gradient(loss, x, recorded), expected);
  }
  const Tensor too_far = ctc_loss(x, targets, tensor({3, 3, 0}), lengths, each_ctc_loss);
  CHECK(values(too_far.isnan()) == Values{1, 1, 0});
}

TEST_CASE("ctc_loss takes a batch without samples or times") {
  const Tensor none = zeros(0, {.dtype = int64});
  const Tensor x = zeros({3, 0, 2}, {.requires_grad = true});
  CHECK_SAME(ctc_gradient(ctc_loss(x, none, none, none, each_ctc_loss), x), zeros({3, 0, 2}));
  CHECK(values(ctc_loss(zeros({0, 2, 2}), tensor({1}), tensor({0, 0}), tensor({0, 1}),
                        each_ctc_loss)) == Values{0, inf});
}

TEST_CASE("ctc_loss refuses what does not fit") {
  const Tensor x = zeros({3, 1, 3});
  const Tensor one = tensor({1});
  CHECK_ERROR(ValueError, "input_lengths must lie", ctc_loss(x, one, tensor({4}), one));
  CHECK_ERROR(ValueError, "target_lengths must lie", ctc_loss(x, tensor({{1}}), one, tensor({2})));
  CHECK_ERROR(ValueError, "the sum of target_lengths", ctc_loss(x, tensor({1, 2}), one, one));
  for (const double label : {-1.0, 0.0, 1.5, 3.0}) {
    CHECK_ERROR(ValueError, "other than the blank", ctc_loss(x, tensor({{label}}), one, one));
  }
  CHECK_ERROR(IndexError, "blank 3 is out of range", ctc_loss(x, one, one, one, {.blank = 3}));
  CHECK_ERROR(ShapeError, "each of 1 samples", ctc_loss(x, one, tensor({1, 1}), one));
  CHECK_ERROR(DTypeError, "must hold integers", ctc_loss(x, one, one, tensor({1.0})));
}

}  // namespace retape::testing
