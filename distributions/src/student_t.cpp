#include "retape/distributions/student_t.h"

#include "parameters.h"

namespace retape::distributions {

StudentT::StudentT(const Operand& df, const Operand& loc, const Operand& scale,
                   const ValidateOptions& options)
    : Reparameterized("StudentT", options.validate_args) {
  // The model has the dtype, the device and the shape of all the tensors together.
  Tensor model = *df;
  for (const Tensor& other : {*loc, *scale}) {
    if (!other.defined() || !other.impl().is_number) {
      model = detail::as_batch(name(), model, other).first;
    }
  }
  df_ = detail::as_batch(name(), *df, model).first;
  loc_ = detail::as_batch(name(), *loc, model).first;
  scale_ = detail::as_batch(name(), *scale, model).first;
  set_shapes(df_.shape());
  if (!validate_args()) return;
  detail::require_positive(name(), "df", df_);
  detail::require_number(name(), "loc", loc_);
  detail::require_positive(name(), "scale", scale_);
}

StudentT StudentT::expand(const Shape& batch_shape) const {
  StudentT expanded = *this;
  expanded.expand_batch(batch_shape);
  expanded.df_ = df_.expand(batch_shape);
  expanded.loc_ = loc_.expand(batch_shape);
  expanded.scale_ = scale_.expand(batch_shape);
  return expanded;
}

Tensor StudentT::rsample(const Shape& sample_shape, const GeneratorOptions& options) const {
  const Shape shape = extended(sample_shape);
  // In a narrower dtype, the divisor would underflow at few degrees of freedom.
  const Tensor half = 0.5 * df_.to(float64);
  const Tensor precision = detail::standard_gamma(half.expand(shape), options) / half;
  const Tensor noise = randn(shape, {options.generator, float64, df_.device()});
  return loc_.addcmul((noise * precision.rsqrt()).to(df_.dtype()), scale_);
}

// The two gamma functions nearly cancel at many degrees of freedom, which takes float64.
Tensor StudentT::log_normalizer() const {
  const Tensor half = 0.5 * df_.to(float64);
  const Tensor standard = half.lgamma() - (half + 0.5).lgamma() + 0.5 * half.log();
  return (standard + detail::log_sqrt_two_pi).to(df_.dtype()) + scale_.log();
}

Tensor StudentT::log_prob(const Tensor& value) const {
  check_value("log_prob", value);
  if (validate_args()) detail::require_number(name(), "a value", value);
  const Tensor z = (value - loc_) / scale_;
  return -0.5 * (df_ + 1) * (z.square() / df_).log1p() - log_normalizer();
}

Tensor StudentT::entropy() const {
  const Tensor half = 0.5 * df_.to(float64);
  const Tensor next = half + 0.5;
  return (next * (next.digamma() - half.digamma())).to(df_.dtype()) + log_normalizer();
}

Tensor StudentT::mean() const { return where(df_ > 1, loc_, detail::not_a_number); }
Tensor StudentT::mode() const { return loc_; }

Tensor StudentT::variance() const {
  const Tensor is_finite = df_ > 2;
  const Tensor usual = scale_.square() * df_ / where(is_finite, df_ - 2, 1);
  return where(df_ > 1, where(is_finite, usual, detail::infinity), detail::not_a_number);
}

}  // namespace retape::distributions
