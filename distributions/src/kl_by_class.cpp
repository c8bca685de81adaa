// The divergences that are found by the classes of two distributions.

#include <algorithm>
#include <numbers>

#include "divergence_to_normal.h"
#include "parameters.h"
#include "retape/core/layout.h"
#include "retape/distributions.h"
#include "shares.h"

namespace retape::distributions {
namespace {

Tensor between_gammas(const Tensor& p_concentration, const Tensor& p_rate,
                      const Tensor& q_concentration, const Tensor& q_rate) {
  return q_concentration * (p_rate.log() - q_rate.log()) +
         (q_concentration.lgamma() - p_concentration.lgamma()) +
         (p_concentration - q_concentration) * p_concentration.digamma() +
         (q_rate - p_rate) * (p_concentration / p_rate);
}

Tensor divergence(const Gamma& p, const Gamma& q) {
  return between_gammas(p.concentration(), p.rate(), q.concentration(), q.rate());
}

Tensor divergence(const Gamma& p, const Exponential& q) {
  return between_gammas(p.concentration(), p.rate(), q.rate().new_ones({}), q.rate());
}

Tensor divergence(const Exponential& p, const Gamma& q) {
  return between_gammas(p.rate().new_ones({}), p.rate(), q.concentration(), q.rate());
}

Tensor divergence(const Exponential& p, const Exponential& q) {
  return (q.rate() / p.rate() - 1) + (p.rate().log() - q.rate().log());
}

Tensor divergence(const Dirichlet& p, const Dirichlet& q) {
  const Tensor& a = p.concentration();
  const Tensor& b = q.concentration();
  return detail::log_beta(b) - detail::log_beta(a) + ((a - b) * detail::mean_log_shares(a)).sum(-1);
}

Tensor divergence(const Beta& p, const Beta& q) {
  return divergence(p.as_dirichlet(), q.as_dirichlet());
}

Tensor divergence(const Beta& p, const Uniform& q) {
  return where((q.low() > 0) | (q.high() < 1), detail::infinity, q.entropy() - p.entropy());
}

Tensor divergence(const Laplace& p, const Laplace& q) {
  const Tensor gap = (p.loc() - q.loc()).abs();
  const Tensor mean_distance = gap + p.scale() * (-gap / p.scale()).exp();
  return (mean_distance / q.scale() - 1) + (q.scale().log() - p.scale().log());
}

Tensor divergence(const Normal& p, const Laplace& q) {
  const Tensor z = (p.loc() - q.loc()) / (std::numbers::sqrt2 * p.scale());
  const Tensor mean_distance = std::numbers::sqrt2 * p.scale() *
                               (z * z.erf() + std::numbers::inv_sqrtpi * (-z.square()).exp());
  return mean_distance / q.scale() + (2 * q.scale()).log() - p.entropy();
}

Tensor divergence(const Poisson& p, const Poisson& q) {
  // A rate of zero is replaced before the logarithm, so that it reaches no gradient.
  const Tensor is_zero = p.rate() == 0;
  const Tensor log_ratio = where(is_zero, 1, p.rate()).log() - where(is_zero, 1, q.rate()).log();
  return p.rate() * log_ratio - (p.rate() - q.rate());
}

Tensor divergence(const OneHotCategorical& p, const OneHotCategorical& q) {
  return kl_divergence(p.as_categorical(), q.as_categorical());
}

Tensor divergence(const Independent& p, const Independent& q) {
  RETAPE_CHECK(p.reinterpreted_batch_ndims() == q.reinterpreted_batch_ndims(), ValueError,
               "kl_divergence: the two reinterpret {} and {} dims", p.reinterpreted_batch_ndims(),
               q.reinterpreted_batch_ndims());
  return detail::sum_of_last(kl_divergence(p.base_dist(), q.base_dist()),
                             p.reinterpreted_batch_ndims());
}

Tensor divergence(const TransformedDistribution& p, const TransformedDistribution& q) {
  const auto are_equal = [](const AnyTransform& a, const AnyTransform& b) { return a->equals(*b); };
  RETAPE_CHECK(std::ranges::equal(p.transforms(), q.transforms(), are_equal), ValueError,
               "kl_divergence: there is no rule for distributions whose transforms differ");
  return detail::sum_of_last(kl_divergence(p.base_dist(), q.base_dist()),
                             p.event_shape().size() - p.base_dist().event_shape().size());
}

template <class P, class Q = P>
Tensor try_classes(const Distribution& p, const Distribution& q) {
  const auto* first = dynamic_cast<const P*>(&p);
  const auto* second = dynamic_cast<const Q*>(&q);
  if (!first || !second) return {};
  if constexpr (requires { static_cast<Tensor (*)(const P&, const Q&)>(kl_divergence); }) {
    return kl_divergence(*first, *second);
  } else if constexpr (std::is_same_v<Q, Normal>) {
    return detail::divergence_to_normal(p, *second);
  } else {
    return divergence(*first, *second);
  }
}

}  // namespace

Tensor kl_divergence(const Distribution& p, const Distribution& q) {
  detail::broadcast_shapes("kl_divergence", p.batch_shape(), q.batch_shape());
  RETAPE_CHECK(p.event_shape() == q.event_shape(), ShapeError,
               "kl_divergence: the event shapes differ: {} and {}", p.event_shape(),
               q.event_shape());
  static constexpr Tensor (*rules[])(const Distribution&, const Distribution&) = {
      try_classes<Normal>,
      try_classes<Independent>,
      try_classes<Categorical>,
      try_classes<OneHotCategorical>,
      try_classes<Bernoulli>,
      try_classes<MultivariateNormal>,
      try_classes<Uniform>,
      try_classes<Beta>,
      try_classes<Dirichlet>,
      try_classes<Gamma>,
      try_classes<Exponential>,
      try_classes<Laplace>,
      try_classes<Poisson>,
      try_classes<TransformedDistribution>,
      try_classes<Normal, Uniform>,
      try_classes<Normal, Laplace>,
      try_classes<Beta, Uniform>,
      try_classes<Gamma, Exponential>,
      try_classes<Exponential, Gamma>,
      try_classes<Uniform, Normal>,
      try_classes<Beta, Normal>,
      try_classes<Gamma, Normal>,
      try_classes<Exponential, Normal>,
      try_classes<Laplace, Normal>};
  for (const auto rule : rules) {
    if (Tensor result = rule(p, q); result.defined()) return result;
  }
  detail::fail<ValueError>("kl_divergence: there is no rule for {} and {}", p.name(), q.name());
}

}  // namespace retape::distributions
