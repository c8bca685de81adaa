#include "retape/distributions/multivariate_normal.h"

#include "cholesky_factor.h"
#include "parameters.h"
#include "retape/core/layout.h"
#include "retape/ops/linalg.h"

namespace retape::distributions {
namespace {

using detail::joined;
using detail::log_sqrt_two_pi;
using detail::require;

constexpr const char* family = "MultivariateNormal";

struct NamedMatrix {
  const char* name;
  Tensor matrix;
};

NamedMatrix only_matrix(const MultivariateNormalOptions& options) {
  NamedMatrix only = {};
  int count = 0;
  for (const NamedMatrix& given : {NamedMatrix{"covariance_matrix", options.covariance_matrix},
                                   NamedMatrix{"precision_matrix", options.precision_matrix},
                                   NamedMatrix{"scale_tril", options.scale_tril}}) {
    if (!given.matrix.defined()) continue;
    only = given;
    ++count;
  }
  RETAPE_CHECK(count == 1, ValueError,
               "{}: give one of covariance_matrix, precision_matrix and scale_tril, got {}", family,
               count);
  return only;
}

void check_factor(const Tensor& factor) {
  const Tensor diagonal = factor.diagonal(0, -2, -1);
  require(family, "scale_tril must be numbers, with zeros above the diagonal",
          factor == factor.tril(), factor);
  require(family, "the diagonal of scale_tril must be positive", diagonal > 0, diagonal);
}

Tensor checked_cholesky(const char* name, const Tensor& matrix) {
  try {
    return linalg::cholesky(matrix);
  } catch (const LinAlgError& error) {
    detail::fail<ValueError>("{}: {} must be positive definite ({})", family, name, error.what());
  }
}

Tensor identity_like(const Tensor& matrix) { return eye(matrix.size(-1), matrix.options()); }

}  // namespace

MultivariateNormal::MultivariateNormal(const Tensor& loc, const MultivariateNormalOptions& options)
    : Reparameterized(family, options.validate_args) {
  const NamedMatrix given = only_matrix(options);
  const auto [mean, matrix] = detail::as_floats(family, loc, given.matrix);
  RETAPE_CHECK(mean.dim() > 0, ShapeError, "{}: loc needs at least one dim", family);
  const int64_t length = mean.size(-1);
  RETAPE_CHECK(matrix.dim() >= 2 && matrix.size(-2) == length && matrix.size(-1) == length,
               ShapeError, "{}: for loc of shape {}, {} must end in ({}, {}), got shape {}", family,
               mean.shape(), given.name, length, length, matrix.shape());
  set_shapes(detail::broadcast_shapes(family, mean.shape().sublist(0, mean.dim() - 1),
                                      matrix.shape().sublist(0, matrix.dim() - 2)),
             length);
  loc_ = mean.expand(extended({}));

  if (validate_args()) {
    const Tensor x = matrix.detach();
    require(family, "loc must be numbers", ~mean.isnan(), mean);
    if (options.scale_tril.defined()) {
      check_factor(x);
    } else {
      require(family, fmt::format("{} must be symmetric, without NaN", given.name),
              x.isclose(x.mT(), {.atol = 1e-6}), x);
    }
  }
  const auto cholesky = [&](const Tensor& x) {
    return validate_args() ? checked_cholesky(given.name, x) : linalg::cholesky(x);
  };
  if (options.scale_tril.defined()) {
    factor_ = matrix;
  } else if (options.covariance_matrix.defined()) {
    covariance_ = matrix;
    factor_ = cholesky(matrix);
  } else {
    // Flipping the precision matrix, factorising it and flipping back gives U U^T with U upper
    // triangular. The covariance's factor is then the inverse of U^T, and no full inverse is
    // needed.
    precision_ = matrix;
    const Tensor upper = cholesky(matrix.flip({-2, -1})).flip({-2, -1});
    factor_ = linalg::solve_triangular(upper.mT(), identity_like(matrix), {.upper = false});
  }
}

Tensor MultivariateNormal::for_each_in_batch(const Tensor& matrix) const {
  return matrix.expand(joined(batch_shape(), {-1, -1}));
}

Tensor MultivariateNormal::covariance_matrix() const {
  return for_each_in_batch(covariance_.defined() ? covariance_ : factor_.matmul(factor_.mT()));
}

Tensor MultivariateNormal::precision_matrix() const {
  return for_each_in_batch(precision_.defined() ? precision_
                                                : cholesky_solve(identity_like(factor_), factor_));
}

Tensor MultivariateNormal::scale_tril() const { return for_each_in_batch(factor_); }

MultivariateNormal MultivariateNormal::expand(const Shape& batch_shape) const {
  MultivariateNormal expanded = *this;
  expanded.expand_batch(batch_shape);
  expanded.loc_ = loc_.expand(expanded.extended({}));
  return expanded;
}

Tensor MultivariateNormal::rsample(const Shape& sample_shape,
                                   const GeneratorOptions& options) const {
  const Tensor noise =
      randn(extended(sample_shape), {options.generator, loc_.dtype(), loc_.device()});
  return (loc_ + detail::correlated(factor_, noise)).contiguous();
}

Tensor MultivariateNormal::log_prob(const Tensor& value) const {
  check_value("log_prob", value);
  if (validate_args()) require(family, "a value must be numbers", ~value.isnan(), value);
  return -0.5 * detail::squared_mahalanobis(factor_, value - loc_) -
         (detail::half_log_det(factor_) + loc_.size(-1) * log_sqrt_two_pi);
}

Tensor MultivariateNormal::entropy() const {
  const Tensor each = detail::half_log_det(factor_) + loc_.size(-1) * (0.5 + log_sqrt_two_pi);
  return each.expand(batch_shape());
}

Tensor MultivariateNormal::variance() const {
  return factor_.square().sum(-1).expand(loc_.shape());
}

}  // namespace retape::distributions
