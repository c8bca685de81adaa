#include "retape/distributions.h"

#include <cmath>
#include <numbers>

#include "distributions/in_float64.h"
#include "retape/testing.h"
#include "support/check.h"
#include "support/values.h"

namespace retape {
namespace {

using namespace testing;
using namespace distributions;
using Tensors = std::vector<Tensor>;
using std::log;
using std::numbers::pi;

TEST_CASE("a divergence is finite where a probability only rounds to 0 or 1") {
  const Bernoulli fair({.logits = zeros(3)});
  CHECK_CLOSE(kl_divergence(fair, Bernoulli({.logits = tensor({30.0, -200.0, inf})})),
              tensor({15 - log(2), 100 - log(2), inf}));
  const Categorical sure({.logits = tensor({{0.0, -200.0}, {0.0, -inf}})});
  CHECK_CLOSE(kl_divergence(Categorical({.logits = zeros(2)}), sure), tensor({100 - log(2), inf}));
}

TEST_CASE("a Bernoulli whose sigmoid rounds to 1 keeps the share of the other outcome") {
  const Tensor x = tensor({25.0, -25.0}, {.requires_grad = true});
  const Bernoulli sure({.logits = x});
  const double rare = std::exp(-25);
  CHECK_CLOSE(sure.variance(), full(2, rare), {1e-5, 0});
  CHECK_CLOSE(sure.entropy(), full(2, 26 * rare), {1e-5, 0});
  CHECK_CLOSE(kl_divergence(sure, Bernoulli({.logits = x * 1e10})), full(2, 25e10 * rare));

  const Bernoulli fair({.probs = full(2, 0.5)});
  kl_divergence(sure, fair).sum().backward();
  CHECK_CLOSE(x.grad(), zeros(2));
  CHECK_CLOSE(kl_divergence(fair, sure), full(2, 12.5 - log(2)));
}

TEST_CASE("a divergence is finite at scales whose squares and ratios are out of range") {
  CHECK_CLOSE(kl_divergence(Normal(0, 1e-30), Normal(0, 1e30)), tensor(log(1e60) - 0.5));
  CHECK_CLOSE(kl_divergence(Uniform(-1e-30, 1e-30), Normal(0, 1e-30)),
              tensor(1.0 / 6 + log(pi / 2) / 2), {0, 2e-5});
}

TEST_CASE("a sample of Uniform that would round to its high end stays below, with its gradient") {
  for (const DType dtype : {bfloat16, float16, float32, float64}) {
    CAPTURE(dtype);
    // Each interval holds one number, so half of the samples would round up.
    const double gap = dtype == bfloat16  ? 0x1p-7
                       : dtype == float16 ? 0x1p-10
                       : dtype == float32 ? 0x1p-23
                                          : 0x1p-52;
    const Tensor low = tensor({1.0, 2 - gap, -1 - gap, -2.0}, {.dtype = dtype});
    const Tensor high = (low + gap).requires_grad_();
    manual_seed(0);
    const Tensor drawn = Uniform(low, high).rsample({64});
    CHECK_SAME(drawn, low.expand({64, 4}));
    drawn.sum().backward();
    manual_seed(0);
    CHECK_CLOSE(high.grad(), rand({64, 4}, {.dtype = dtype}).sum(0), {1e-2, 0});
  }
}

TEST_CASE("Normal has its textbook values") {
  const Normal normal(f64({0, 1}), f64({1, 2}));
  const double peak = -log(2 * pi) / 2;
  CHECK_CLOSE(normal.log_prob(f64(3)), f64({peak - 4.5, peak - 0.5 - log(2)}), tight);
  CHECK_CLOSE(normal.entropy(), f64({0.5 - peak, 0.5 - peak + log(2)}), tight);
  CHECK_CLOSE(normal.cdf(f64({0, 3})), f64({0.5, 0.8413447460685429}), tight);
  CHECK_CLOSE(normal.icdf(f64({0.975, 0.5})), f64({1.959963984540054, 1}), tight);
  CHECK_SAME(normal.variance(), f64({1, 4}));
  CHECK_CLOSE(Normal(f64(0), 1).cdf(f64(-10)), f64(7.619853024160527e-24), {1e-12, 0});
  CHECK_CLOSE(kl_divergence(normal, Normal(f64(0), 1)), f64({0, 2 - log(2)}), tight);
}

TEST_CASE("Uniform includes its low end but not its high end") {
  const Uniform uniform(f64(1), 5, {.validate_args = false});
  CHECK_CLOSE(uniform.log_prob(f64({0, 1, 3, 5})), f64({-inf, -log(4), -log(4), -inf}), tight);
  CHECK_SAME(uniform.cdf(f64({0, 2, 6})), f64({0, 0.25, 1}));
  CHECK_SAME(uniform.icdf(f64(0.75)), f64(4));
  CHECK_CLOSE(uniform.perplexity(), f64(4), tight);
  CHECK_CLOSE(kl_divergence(uniform, Uniform(f64({1, 2}), 9)), f64({log(2), inf}), tight);
  CHECK_SAME(kl_divergence(Normal(f64(0), 1), uniform.expand({2})), f64({inf, inf}));
}

TEST_CASE("Categorical normalises probs and logits alike") {
  for (const Categorical& d :
       {Categorical({.probs = f64({1, 2, 1})}), Categorical({.logits = f64({7, 7 + log(2), 7})})}) {
    CHECK_CLOSE(d.probs(), f64({0.25, 0.5, 0.25}), tight);
    CHECK_CLOSE(d.log_prob(tensor({1, 2})), f64({-log(2), -log(4)}), tight);
    CHECK_CLOSE(d.log_prob(tensor(1.0)), f64(-log(2)), tight);
    CHECK_CLOSE(d.entropy(), f64(1.5 * log(2)), tight);
    CHECK_SAME(d.mode(), tensor(1));
    CHECK_SAME(d.expand({2}).enumerate_support(), tensor({{0, 0}, {1, 1}, {2, 2}}));
    CHECK_SAME(d.expand({2}).enumerate_support(false), tensor({0, 1, 2}).view({3, 1}));
  }
}

TEST_CASE("a category that is ruled out changes no value and no gradient") {
  const auto measure = [](const Tensor& p_logits, const Tensor& q_logits) {
    const Categorical p({.logits = p_logits});
    const Categorical q({.logits = q_logits});
    const Tensor total = 3 * p.entropy() + kl_divergence(p, q) + p.log_prob(tensor(0));
    const Tensors grads = autograd::grad({total}, {p_logits, q_logits});
    return Tensors{total.detach(), stack(grads)};
  };
  const Tensors plain = measure(leaf({1, 2}), leaf({0.5, 0}));
  const Tensors masked = measure(leaf({1, 2, -inf}), leaf({0.5, 0, -inf}));
  CHECK_CLOSE(masked[0], plain[0], tight);
  CHECK_CLOSE(masked[1], pad(plain[1], {0, 1}), tight);

  const Categorical narrow({.logits = f64({0, -inf})});
  CHECK_SAME(narrow.log_prob(tensor({0, 1})), f64({0, -inf}));
  CHECK_SAME(kl_divergence(Categorical({.probs = f64({1, 1})}), narrow), f64(inf));
  CHECK(narrow.sample({1000}).sum().item<int64_t>() == 0);
}

TEST_CASE("Bernoulli has its textbook values") {
  for (const Bernoulli& d :
       {Bernoulli({.probs = f64({0.25, 0.5})}), Bernoulli({.logits = f64({-log(3), 0})})}) {
    CHECK_CLOSE(d.log_prob(d.enumerate_support()).exp(), f64({{0.75, 0.5}, {0.25, 0.5}}), tight);
    CHECK_CLOSE(d.log_prob(tensor({true, false})), f64({-log(4), -log(2)}), tight);
    CHECK_CLOSE(d.entropy(), f64({log(4) - 0.75 * log(3), log(2)}), tight);
    CHECK_CLOSE(d.variance(), f64({0.1875, 0.25}), tight);
    CHECK_SAME(d.mode(), f64({0, testing::nan}));
  }
}

TEST_CASE("an infinite logit makes a Bernoulli certain, with finite gradients") {
  const Tensor logits = leaf({-inf, inf});
  const Bernoulli certain({.logits = logits});
  const Tensor right = certain.log_prob(f64({0, 1}));
  const Tensor apart = kl_divergence(certain, Bernoulli({.probs = f64(0.25)}));
  CHECK(values(right) == Values{0, 0});
  CHECK(values(certain.log_prob(f64({1, 0}))) == Values{-inf, -inf});
  CHECK(values(certain.entropy()) == Values{0, 0});
  CHECK_CLOSE(apart.detach(), f64({-log(0.75), log(4)}), tight);
  (right + certain.entropy() + apart).sum().backward();
  CHECK(values(logits.grad()) == Values{0, 0});
}

TEST_CASE("samples have the mean, variance, entropy and divergence that are claimed") {
  manual_seed(0);
  constexpr int64_t count = 20'000;
  const auto check_average = [](const Tensor& draws, const Tensor& expected) {
    const Tensor standard_error = draws.std(0) / std::sqrt(count);
    CHECK(((draws.mean(0) - expected).abs() <= 5 * standard_error + 1e-9).all().item<bool>());
  };
  const auto check = [&](const auto& p, const auto& q) {
    const Tensor x = p.sample({count});
    check_average(-p.log_prob(x), p.entropy());
    check_average(p.log_prob(x) - q.log_prob(x), kl_divergence(p, q));
    if (!x.is_floating_point()) return;
    check_average(x, p.mean());
    check_average((x - p.mean()).square(), p.stddev().square());
  };
  check(Normal(f64({-1, 2}), f64({0.5, 3})), Normal(f64(1), 2));
  check(Uniform(f64({-1, 2}), 3), Normal(f64(1), 2));
  check(Uniform(f64({-1, 2}), 3), Uniform(f64(-2), 4));
  check(Bernoulli({.probs = f64({0.1, 0.7})}), Bernoulli({.logits = f64(1)}));
  check(Categorical({.probs = f64({{1, 2, 7}, {5, 0, 1}})}),
        Categorical({.logits = f64({0, 1, -1})}));
  check(
      MultivariateNormal(f64({1, -1}), {.scale_tril = f64({{{1, 0}, {2, 1}}, {{3, 0}, {-1, 2}}})}),
      MultivariateNormal(f64({0, 1}), {.precision_matrix = f64({{2, 1}, {1, 1}})}));
}

TEST_CASE("a sample's shape is the sample, batch and event shapes, and it is off the tape") {
  const auto check = [](const auto& family, const Shape& event) {
    const auto d = family.expand({4, 2});
    CHECK(d.event_shape() == event);
    CHECK(d.entropy().shape() == Shape{4, 2});
    for (const int64_t count : {0, 3}) {
      const Tensor x = d.sample({count, 5});
      CHECK(x.shape().sublist(0, 4) == Shape{count, 5, 4, 2});
      CHECK(x.shape().sublist(4, x.dim()) == event);
      CHECK(x.is_contiguous());
      CHECK_FALSE(x.requires_grad());
      CHECK(d.log_prob(x).shape() == Shape{count, 5, 4, 2});
    }
    const GeneratorState before = default_generator().get_state();
    Generator first(1), second(1);
    CHECK_SAME(d.sample({}, {&first}), d.sample({}, {&second}));
    CHECK(default_generator().get_state() == before);
  };
  const Tensor x = leaf({0.25, 0.5});
  check(Normal(0, x), {});
  check(Uniform(x, 1), {});
  check(Bernoulli({.probs = x}), {});
  check(Categorical({.logits = x}), {});
  check(MultivariateNormal(x, {.scale_tril = x.diag()}), {2});
}

TEST_CASE("parameters share one floating-point dtype, which plain numbers follow") {
  CHECK(Normal(0, 1).sample().dtype() == float32);
  CHECK(Bernoulli({.probs = 1}).sample().item<float>() == 1);
  CHECK(Uniform(tensor({0, 1}), 2).sample().dtype() == float32);
  CHECK_SAME(Normal(f64(0), 0.1).scale(), f64(0.1));
  CHECK(Normal(zeros({2}), f64(1)).loc().dtype() == float64);
  for (const DType dtype : {float16, bfloat16, float32, float64}) {
    const Tensor ends = tensor({0, 1}, {.dtype = dtype});
    CHECK(Normal(ends, 1).log_prob(ends).dtype() == dtype);
    CHECK(Bernoulli({.probs = ends}).logits().isfinite().all().item<bool>());
    CHECK(Categorical({.probs = ends}).entropy().isfinite().item<bool>());
  }
}

TEST_CASE("the distributions on numbers are differentiable twice") {
  const Tensors inputs = {leaf({0.2, 0.4, 0.3}), leaf({0.9, 0.6, 0.7}), leaf({0.5})};
  const auto all = [](const Tensor& a, const Tensor& b, const Tensor& x) {
    Generator generator(0);
    const Normal normal(a, b);
    const Uniform uniform(a, b);
    const Bernoulli coin({.probs = a});
    const Categorical die({.probs = a});
    const Categorical other_die({.logits = b});
    return Tensors{normal.rsample({2}, {&generator}),
                   normal.log_prob(x) + normal.entropy() + normal.cdf(x) + normal.icdf(x),
                   uniform.rsample({2}, {&generator}),
                   uniform.log_prob(x) + uniform.cdf(x) + uniform.icdf(x),
                   coin.log_prob(f64({1, 0, 1})) + coin.entropy(),
                   die.log_prob(tensor({2, 0})) + die.entropy() + other_die.entropy(),
                   kl_divergence(normal, Normal(b, x)) + kl_divergence(uniform, normal),
                   kl_divergence(uniform, Uniform(-b, 3 * x)),
                   kl_divergence(coin, Bernoulli({.logits = b})),
                   kl_divergence(die, other_die)};
  };
  CHECK(gradcheck(all, inputs));
  CHECK(gradgradcheck(all, inputs));
}

TEST_CASE("a distribution refuses bad parameters, and names the element") {
  CHECK_ERROR(ValueError, "Normal: scale must be positive, got -0.1 at index (1, 0)",
              Normal(0, tensor({{1.0, 2.0}, {-0.1, 0.0}})));
  CHECK_ERROR(ValueError, "loc must be a number, got nan", Normal(testing::nan, 1));
  CHECK_ERROR(ValueError, "Normal: a parameter is undefined", Normal(Tensor(), 1));
  CHECK_ERROR(DTypeError, "must be real", Normal(zeros({}, {.dtype = complex64}), 1));
  CHECK_ERROR(ShapeError, "Normal", Normal(zeros({2}), ones({3})));
  CHECK_ERROR(ValueError, "Uniform: low must be below high, got 1", Uniform(1, 1));
  CHECK_ERROR(ValueError, "between 0 and 1, got 1.5", Bernoulli({.probs = 1.5}));
  CHECK_ERROR(ValueError, "logits must be numbers", Bernoulli({.logits = testing::nan}));
  CHECK_ERROR(ValueError, "got both", Bernoulli({.probs = 1, .logits = 1}));
  CHECK_ERROR(ValueError, "got neither", Categorical({.validate_args = false}));
  CHECK_ERROR(ValueError, "at least 0, got -1", Categorical({.probs = f64({-1, -1})}));
  CHECK_ERROR(ValueError, "finite sum, got 0", Categorical({.probs = f64({{1, 0}, {0, 0}})}));
  CHECK_ERROR(ValueError, "finite or -inf, got inf", Categorical({.logits = f64({0, inf})}));
  CHECK_ERROR(ValueError, "largest logit", Categorical({.logits = f64({-inf, -inf})}));
  CHECK_ERROR(ShapeError, "at least one category", Categorical({.logits = f64(1)}));
  CHECK_ERROR(ShapeError, "at least one category", Categorical({.probs = ones({2, 0})}));
  CHECK(Normal(0, -1, {.validate_args = false}).entropy().isnan().item<bool>());
}

TEST_CASE("a distribution refuses values and shapes that it cannot have") {
  const Normal normal(zeros({2}), 1);
  const Categorical die({.probs = ones({6})});
  CHECK_ERROR(ShapeError, "batch shape (2,), got shape (3,)", normal.log_prob(zeros({3})));
  CHECK_ERROR(ValueError, "must be a number", normal.cdf(tensor(testing::nan)));
  CHECK_ERROR(ValueError, "the value for icdf is undefined", normal.icdf({}));
  CHECK_ERROR(ShapeError, "cannot be expanded to (3,)", normal.expand({3}));
  CHECK_ERROR(ShapeError, "Normal", normal.sample({-1}));
  CHECK_ERROR(ShapeError, "kl_divergence", kl_divergence(normal, Normal(zeros({3}), 1)));
  CHECK_ERROR(ValueError, "between low and high, got 2", Uniform(0, 1).log_prob(tensor(2)));
  CHECK_ERROR(ValueError, "0 or 1, got 0.5", Bernoulli({.probs = 0.5}).log_prob(tensor(0.5)));
  for (const double value : {-1.0, 0.5, 6.0, inf, testing::nan}) {
    CHECK_ERROR(ValueError, "a whole number from 0 to 5", die.log_prob(tensor(value)));
  }
  CHECK_ERROR(ShapeError, "categories differ: 6 and 1",
              kl_divergence(die, Categorical({.probs = ones({1})})));
}

TEST_CASE("a parameter that was copied to another dtype is not trained through the stale copy") {
  const Tensor loc = zeros(2, {.dtype = float32, .requires_grad = true});
  const distributions::Normal normal(loc, ones(2, {.dtype = float64}));
  const auto loss = [&] { return normal.log_prob(ones(2)).sum(); };
  loss().backward({.retain_graph = true});
  CHECK_SAME(loc.grad(), ones_like(loc));
  loc.detach().add_(1);
  CHECK_THROWS_AS(loss().backward(), AutogradError);
}

}  // namespace
}  // namespace retape
