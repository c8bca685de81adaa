#include "retape/distributions/multivariate_normal.h"

#include <cmath>
#include <numbers>

#include "distributions/in_float64.h"
#include "retape/distributions/normal.h"
#include "retape/ops/linalg.h"
#include "retape/testing.h"
#include "support/check.h"
#include "support/values.h"

namespace retape {
namespace {

using namespace testing;
using distributions::MultivariateNormal;
using distributions::Normal;
using Tensors = std::vector<Tensor>;

Tensor noise(const Shape& shape) { return randn(shape, {.dtype = float64}); }
Tensor as_factor(const Tensor& x) { return x.tril(-1) + x.exp() * eye(x.size(-1), x.options()); }

TEST_CASE("each of the three matrices gives the same MultivariateNormal") {
  const Tensor loc = f64({1, -1});
  const Tensor factor = f64({{2, 0}, {1, 1}});
  const Tensor covariance = f64({{4, 2}, {2, 2}});
  const Tensor precision = f64({{0.5, -0.5}, {-0.5, 1}});
  const double peak = -std::log(4 * std::numbers::pi);
  for (const MultivariateNormal& d : {MultivariateNormal(loc, {.covariance_matrix = covariance}),
                                      MultivariateNormal(loc, {.precision_matrix = precision}),
                                      MultivariateNormal(loc, {.scale_tril = factor})}) {
    CHECK_CLOSE(d.scale_tril(), factor, tight);
    CHECK_CLOSE(d.covariance_matrix(), covariance, tight);
    CHECK_CLOSE(d.expand({3}).precision_matrix(), precision.expand({3, 2, 2}), tight);
    CHECK_CLOSE(d.variance(), f64({4, 2}), tight);
    CHECK_CLOSE(d.log_prob(f64({{1, -1}, {3, 2}})), f64({peak, peak - 2.5}), tight);
    CHECK_CLOSE(d.entropy(), f64(1 - peak), tight);
    manual_seed(0);
    const Tensor centered = d.sample({40'000}) - loc;
    CHECK_CLOSE(centered.t().mm(centered) / 40'000, covariance, {0.04, 0});
  }
}

TEST_CASE("a diagonal MultivariateNormal is a product of Normals") {
  manual_seed(0);
  const Normal p(noise({3}), noise({3}).exp());
  const Normal q(noise({2, 3}), noise({3}).exp().expand({2, 3}));
  const MultivariateNormal joint_p(p.loc(), {.scale_tril = p.scale().diag()});
  const MultivariateNormal joint_q(q.loc(), {.scale_tril = q.scale()[0].diag()});
  const Tensor x = noise({4, 1, 3});
  CHECK_CLOSE(joint_q.log_prob(x), q.log_prob(x).sum(-1), tight);
  CHECK_CLOSE(joint_q.entropy(), q.entropy().sum(-1), tight);
  CHECK_CLOSE(kl_divergence(joint_p, joint_q), kl_divergence(p, q).sum(-1), tight);
}

TEST_CASE("a matrix that part of a batch shares acts as its copies would") {
  manual_seed(0);
  const Tensor loc = noise({2, 3, 4, 2});
  const Tensor x = noise({5, 1, 3, 1, 2});
  for (const Shape& shape : {Shape{2, 2}, {4, 2, 2}, {3, 1, 2, 2}, {2, 1, 4, 2, 2}}) {
    const Tensor factor = as_factor(noise(shape));
    const Tensor copies = factor.expand({2, 3, 4, 2, 2});
    const MultivariateNormal shared(loc, {.scale_tril = factor});
    const MultivariateNormal apart(loc, {.scale_tril = copies});
    CHECK_CLOSE(shared.log_prob(x), apart.log_prob(x), tight);

    Generator first(1), second(1);
    const Tensor white = randn({5, 2, 3, 4, 2, 1}, {.generator = &second, .dtype = float64});
    CHECK_CLOSE(shared.sample({5}, {&first}), loc + copies.matmul(white).squeeze(-1), tight);
  }
}

TEST_CASE("MultivariateNormal is differentiable twice") {
  manual_seed(0);
  const Tensors inputs = {noise({2, 2}).requires_grad_(), (noise({2, 2}) / 2).requires_grad_(),
                          noise({2}).requires_grad_()};
  const auto all = [](const Tensor& loc, const Tensor& raw, const Tensor& x) {
    Generator generator(0);
    const Tensor factor = as_factor(raw);
    const MultivariateNormal p(loc, {.covariance_matrix = factor.mm(factor.t())});
    const MultivariateNormal q(x, {.precision_matrix = factor.t().mm(factor)});
    return Tensors{p.rsample({}, {&generator}), p.log_prob(x), q.entropy(), kl_divergence(p, q),
                   MultivariateNormal(x, {.scale_tril = factor}).precision_matrix()};
  };
  CHECK(gradcheck(all, inputs));
  CHECK(gradgradcheck(all, inputs));
}

TEST_CASE("MultivariateNormal refuses a matrix that is no covariance, and shapes that do not fit") {
  const Tensor loc = zeros({2});
  const Tensor saddle = tensor({{1.0, 2.0}, {2.0, 1.0}});
  CHECK_ERROR(ValueError, "covariance_matrix must be positive definite",
              MultivariateNormal(loc, {.covariance_matrix = saddle}));
  CHECK_ERROR(ValueError, "precision_matrix must be symmetric",
              MultivariateNormal(loc, {.precision_matrix = saddle.tril()}));
  CHECK_ERROR(LinAlgError, "cholesky",
              MultivariateNormal(loc, {.precision_matrix = saddle, .validate_args = false}));
  CHECK_ERROR(ValueError, "zeros above the diagonal, got 2 at index (0, 1)",
              MultivariateNormal(loc, {.scale_tril = saddle}));
  CHECK_ERROR(ValueError, "diagonal of scale_tril must be positive",
              MultivariateNormal(loc, {.scale_tril = -eye(2)}));
  CHECK_ERROR(ValueError, "got 0", MultivariateNormal(loc, {}));
  CHECK_ERROR(ValueError, "got 2",
              MultivariateNormal(loc, {.covariance_matrix = eye(2), .scale_tril = eye(2)}));
  CHECK_ERROR(ShapeError, "at least one dim", MultivariateNormal(loc[0], {.scale_tril = eye(1)}));
  CHECK_ERROR(ShapeError, "must end in (2, 2), got shape (3, 3)",
              MultivariateNormal(loc, {.scale_tril = eye(3)}));

  const MultivariateNormal plane(loc, {.scale_tril = eye(2)});
  CHECK_ERROR(ShapeError, "event shape (2,), got shape (2, 1)", plane.log_prob(zeros({2, 1})));
  CHECK_ERROR(ValueError, "must be numbers", plane.log_prob(loc / 0));
  CHECK_ERROR(ShapeError, "event shapes differ",
              kl_divergence(plane, MultivariateNormal(zeros({3}), {.scale_tril = eye(3)})));
}

}  // namespace
}  // namespace retape
