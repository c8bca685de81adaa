#include "retape/distributions/dirichlet.h"

#include <algorithm>

#include "parameters.h"
#include "shares.h"

namespace retape::distributions {

Dirichlet::Dirichlet(const Tensor& concentration, const ValidateOptions& options)
    : Reparameterized("Dirichlet", options.validate_args),
      concentration_(detail::as_floats(name(), concentration)) {
  const Shape& shape = concentration_.shape();
  RETAPE_CHECK(!shape.empty() && shape.back() > 0, ShapeError,
               "Dirichlet: the last dim must list at least one share, got shape {}", shape);
  set_shapes(shape.sublist(0, shape.size() - 1), shape.back());
  if (validate_args()) detail::require_positive(name(), "concentration", concentration_);
}

Dirichlet Dirichlet::expand(const Shape& batch_shape) const {
  Dirichlet expanded = *this;
  expanded.expand_batch(batch_shape);
  expanded.concentration_ = concentration_.expand(detail::joined(batch_shape, -1));
  return expanded;
}

// The shares are gamma samples over their sum. At a small concentration a all those may underflow,
// so they are taken as logarithms: that of a sample for a + 1, less an exponential one over a.
Tensor Dirichlet::rsample(const Shape& sample_shape, const GeneratorOptions& options) const {
  const Shape shape = extended(sample_shape);
  const Tensor a = concentration_.to(float64);
  const Tensor is_small = a < 1;
  const Tensor raised = detail::standard_gamma((a + is_small).expand(shape), options);
  const Tensor logs = raised.log() - detail::exponential_noise(a, shape, options) * (is_small / a);
  const DType dtype = concentration_.dtype();
  const Tensor x = logs.softmax(-1).to(dtype);
  // On the boundary the density may be infinite.
  return detail::moved_to(
      x, x.detach().clamp(detail::least_normal(dtype), 1 - detail::epsilon(dtype) / 2));
}

Tensor Dirichlet::log_prob(const Tensor& value) const {
  check_value("log_prob", value);
  if (validate_args()) {
    detail::require(name(), "a share must be at least 0", value >= 0, value);
    const Tensor total = value.detach().sum(-1);
    const double slack = std::max(1e-6, 8 * detail::epsilon(value.dtype()));
    detail::require(name(), "the shares must sum to 1", (total - 1).abs() < slack, total);
  }
  return xlogy(concentration_ - 1, value).sum(-1) - detail::log_beta(concentration_);
}

Tensor Dirichlet::entropy() const {
  return detail::log_beta(concentration_) -
         ((concentration_ - 1) * detail::mean_log_shares(concentration_)).sum(-1);
}

Tensor Dirichlet::mean() const { return concentration_ / concentration_.sum(-1, {true}); }

Tensor Dirichlet::mode() const {
  const Tensor first = arange(concentration_.size(-1), {int64, concentration_.device()}) == 0;
  const Tensor excess =
      where((concentration_ < 1).all(-1, {true}), first, (concentration_ - 1).clamp_min(0));
  return excess / excess.sum(-1, {true});
}

Tensor Dirichlet::variance() const {
  const Tensor total = concentration_.sum(-1, {true});
  return mean() * ((total - concentration_) / total) / (total + 1);
}

}  // namespace retape::distributions
