// The samplers and the distributions that are built on others. tests/python/beside_pytorch compares
// the formulas with PyTorch's.

#include <cmath>

#include "distributions/in_float64.h"
#include "retape/distributions.h"
#include "retape/func.h"
#include "support/check.h"
#include "support/values.h"

namespace retape {
namespace {

using namespace testing;
using namespace distributions;

constexpr int64_t draws = 8000;

/// The mean along the first dim must lie within four of its standard errors of `expected`.
void check_mean_of(const Tensor& values, const Tensor& expected) {
  const Tensor error = (values.mean(0) - expected).abs();
  CHECK((error <= 4 * values.std(0) / std::sqrt(draws)).all().item<bool>());
}

TEST_CASE("samples have their distribution's mean, variance and entropy") {
  const Tensor a = f64({0.2, 1, 3.5, 400});
  const std::vector<AnyDistribution> all = {Gamma(a, 2),
                                            Beta(a, 2),
                                            Dirichlet(a),
                                            Exponential(a),
                                            Laplace(-1, a),
                                            LogNormal(1, 0.2 / a),
                                            StudentT(a + 9, 1, 2),
                                            OneHotCategorical({.probs = a + 50}),
                                            Independent(Normal(a, 2), 1)};
  manual_seed(0);
  for (const AnyDistribution& d : all) {
    INFO(std::string(d->name()));
    const Tensor x = d->sample({draws});
    check_mean_of(x, d->mean());
    check_mean_of((x - d->mean()).square(), d->variance());
    check_mean_of(-d->log_prob(x), d->entropy());
  }
}

TEST_CASE("a mixture draws from each component by its weight") {
  const MixtureSameFamily d(Categorical({.probs = f64({{1, 3}, {1, 0}})}),
                            Independent(Normal(f64({{-5, 0, 1}, {5, 2, 1}}), 0.5), 1));
  CHECK(d.batch_shape() == Shape{2});
  CHECK_CLOSE(d.mean(), f64({{2.5, 1.5, 1}, {-5, 0, 1}}), tight);
  manual_seed(0);
  const Tensor x = d.sample({draws});
  check_mean_of(x, d.mean());
  check_mean_of((x - d.mean()).square(), d.variance());
  CHECK_ERROR(ValueError, "MixtureSameFamily has no rsample", d.rsample());
}

TEST_CASE("gradients through rsample estimate those of a moment without bias") {
  const auto check = [](const auto& make, const Tensor& parameter) {
    // Each draw has its own copy of the parameter, and so shows its own gradient.
    Shape shape = parameter.shape();
    shape.insert(0, draws);
    const Tensor copies = parameter.expand(shape).clone().requires_grad_();
    make(copies).rsample().square().sum().backward();
    const Tensor one = parameter.clone().requires_grad_();
    (make(one).variance() + make(one).mean().square()).sum().backward();
    check_mean_of(copies.grad(), one.grad());
  };
  manual_seed(0);
  const Tensor a = f64({0.1, 0.9, 1, 6, 150});
  check([](const Tensor& x) { return Gamma(x, 3); }, a);
  check([](const Tensor& x) { return Beta(x, 0.5); }, a);
  check([](const Tensor& x) { return Beta(2, x); }, a);
  check([](const Tensor& x) { return Dirichlet(x); }, a.slice(0, 0, 4));
  check([](const Tensor& x) { return StudentT(x); }, a + 12);
}

TEST_CASE("a gamma sample has its derivative in every mode, and no second one") {
  const auto draw = [](const Tensor& a) {
    manual_seed(0);
    return Gamma(a, 2).rsample();
  };
  const Tensor a = leaf({0.5, 3});
  const Tensor slope = autograd::grad({draw(a).sum()}, {a}, {.create_graph = true})[0];
  const auto [value, tangent] = func::jvp(draw, a.detach(), ones_like(a));
  CHECK_CLOSE(tangent, slope, tight);
  CHECK_ERROR(AutogradError, "gamma_slope", slope.sum().backward());
}

TEST_CASE("samples at tiny concentrations stay where the density is finite") {
  manual_seed(0);
  const Tensor a = full(3, 1e-4).requires_grad_();
  for (const AnyDistribution& d :
       std::vector<AnyDistribution>{Gamma(a, 5), Beta(a, a), Dirichlet(a)}) {
    const Tensor x = d->rsample({300});
    CHECK(d->log_prob(x).isfinite().all().item<bool>());
    CHECK(autograd::grad({x.square().sum()}, {a}, {.retain_graph = true})[0]
              .isfinite()
              .all()
              .item<bool>());
  }
  // Nearly all the mass lies at the corners.
  CHECK(Dirichlet(a).sample({300}).amax(-1).mean().item<double>() > 0.99);
}

TEST_CASE("a cache keeps log_prob finite where tanh has rounded to 1") {
  const Normal far(full(2, 20.0), 1);
  const TransformedDistribution cached(far, {TanhTransform({.cache_size = 1})});
  const Tensor y = cached.rsample();
  CHECK_SAME(y, ones(2));
  CHECK(cached.log_prob(y).isfinite().all().item<bool>());
  CHECK_ERROR(ValueError, "must lie in the support, got 2", cached.log_prob(2 * y));
}

TEST_CASE("transforms of one's own, and inverses, compose with the built-in ones") {
  struct Cube : Transform {
    Tensor apply(const Tensor& x) const override { return x.pow(3); }
    Tensor undo(const Tensor& y) const override { return y.abs().pow(1.0 / 3).copysign(y); }
    Tensor log_abs_det_jacobian(const Tensor& x, const Tensor& /*y*/) const override {
      return (3 * x.square()).log();
    }
  };
  const LogNormal d(f64(0), 1);
  const Tensor x = f64({0.5, 2});
  const TransformedDistribution cubed(d, {Cube()});
  CHECK_CLOSE(cubed.log_prob(x), LogNormal(f64(0), 3).log_prob(x), tight);
  CHECK_ERROR(ValueError, "need its sign", cubed.cdf(x));

  const TransformedDistribution back(d, {InverseTransform(ExpTransform()), AffineTransform(1, -2)});
  CHECK_CLOSE(back.log_prob(x), Normal(f64(1), 2).log_prob(x), tight);
  CHECK_CLOSE(back.expand({2}).cdf(x), Normal(f64(1), 2).cdf(x), tight);
}

TEST_CASE("divergences pass through Independent and through equal transforms") {
  const Normal p(f64({0, 1}), 1);
  const Normal q(f64({2, 1}), 1);
  CHECK_SAME(kl_divergence(Independent(p, 1), Independent(q, 1)), f64(2));
  const auto stretched = [](const Normal& base, double scale) {
    return TransformedDistribution(base, {AffineTransform(0, scale, {.event_dim = 1})});
  };
  CHECK_SAME(kl_divergence(stretched(p, 3), stretched(q, 3)), f64(2));
  CHECK_ERROR(ValueError, "transforms differ", kl_divergence(stretched(p, 3), stretched(q, 4)));
  CHECK_ERROR(ValueError, "no rule for StudentT and Normal", kl_divergence(StudentT(f64(3)), q));
}

}  // namespace
}  // namespace retape
