#include "retape/distributions/kl.h"

#include "cholesky_factor.h"
#include "divergence_to_normal.h"
#include "parameters.h"
#include "retape/core/layout.h"
#include "retape/distributions.h"
#include "retape/ops/linalg.h"

namespace retape::distributions {
namespace {

using detail::infinity;

Shape common_batch(const Distribution& p, const Distribution& q) {
  return detail::broadcast_shapes("kl_divergence", p.batch_shape(), q.batch_shape());
}

/// p log(p / q) for each outcome. Where p or q is zero, the log ratio may be infinite or NaN. It is
/// masked before the product, so that it reaches neither the result nor a gradient.
Tensor terms(const Tensor& p, const Tensor& q_rules_out, const Tensor& log_ratio) {
  const Tensor never = p == 0;
  const Tensor is_infinite = q_rules_out & ~never;
  return (p * log_ratio.masked_fill(never | is_infinite, 0)).masked_fill(is_infinite, infinity);
}

}  // namespace

Tensor kl_divergence(const Normal& p, const Normal& q) {
  common_batch(p, q);
  const Tensor ratio = p.scale() / q.scale();
  const Tensor shift = (p.loc() - q.loc()) / q.scale();
  return 0.5 * (ratio.square() + shift.square() - 1) + (q.scale().log() - p.scale().log());
}

Tensor kl_divergence(const Normal& p, const Uniform& q) {
  return p.loc().new_full(common_batch(p, q), infinity);
}

Tensor kl_divergence(const Uniform& p, const Normal& q) {
  common_batch(p, q);
  return detail::divergence_to_normal(p, q);
}

Tensor kl_divergence(const Uniform& p, const Uniform& q) {
  common_batch(p, q);
  const Tensor exceeds_support = (p.low() < q.low()) | (p.high() > q.high());
  return (q.entropy() - p.entropy()).masked_fill(exceeds_support, infinity);
}

Tensor kl_divergence(const Bernoulli& p, const Bernoulli& q) {
  common_batch(p, q);
  const Tensor p_one = p.probs();
  const Tensor p_zero = p.from_logits_ ? (-p.parameter_).sigmoid() : 1 - p_one;
  const Tensor p_logits = p.logits();
  const Tensor q_logits = q.logits();
  // A finite logit rules nothing out, even if its probability rounds to 0 or 1.
  const Tensor never_one = q.parameter_ == (q.from_logits_ ? -infinity : 0);
  const Tensor never_zero = q.parameter_ == (q.from_logits_ ? infinity : 1);
  return terms(p_one, never_one, softplus(-q_logits) - softplus(-p_logits)) +
         terms(p_zero, never_zero, softplus(q_logits) - softplus(p_logits));
}

Tensor kl_divergence(const Categorical& p, const Categorical& q) {
  common_batch(p, q);
  RETAPE_CHECK(p.param_shape().back() == q.param_shape().back(), ShapeError,
               "kl_divergence: the numbers of categories differ: {} and {}", p.param_shape().back(),
               q.param_shape().back());
  const Tensor never = q.parameter_ == (q.from_logits_ ? -infinity : 0);
  return terms(p.probs(), never, p.logits() - q.logits()).sum(-1);
}

Tensor kl_divergence(const MultivariateNormal& p, const MultivariateNormal& q) {
  common_batch(p, q);
  RETAPE_CHECK(p.event_shape() == q.event_shape(), ShapeError,
               "kl_divergence: the event shapes differ: {} and {}", p.event_shape(),
               q.event_shape());
  const auto [p_factor, q_factor] = detail::as_floats("kl_divergence", p.factor_, q.factor_);
  const Tensor trace =
      linalg::solve_triangular(q_factor, p_factor, {.upper = false}).square().sum({-2, -1});
  const Tensor shift = detail::squared_mahalanobis(q_factor, p.loc() - q.loc());
  return 0.5 * (trace + shift - p.loc().size(-1)) + detail::half_log_det(q_factor) -
         detail::half_log_det(p_factor);
}

}  // namespace retape::distributions
