// The distributions that are made of tensors alone.

#include "retape/distributions.h"

#include "distribution_capsule.h"

namespace retape::python {
namespace {

using namespace distributions;

using Held = const BorrowedDistribution&;

template <class Family, auto Get>
Tensor attribute(Held d) {
  return (d.as<Family>().*Get)();
}

template <class Family>
OwnedDistribution of_one_parameter(Other parameter, bool validate) {
  return Family(*parameter, {validate});
}

template <class Family>
OwnedDistribution of_two_parameters(Other first, Other second, bool validate) {
  return Family(first, second, {validate});
}

template <class Family>
OwnedDistribution of_categories(const MaybeTensor& probs, const MaybeTensor& logits,
                                bool validate) {
  return Family({probs, logits, validate});
}

/// Calls `use` with the distribution as whichever of the discrete families it is.
template <class Use>
Tensor with_discrete(Held d, const Use& use) {
  if (const auto* bernoulli = dynamic_cast<const Bernoulli*>(&**d.held)) return use(*bernoulli);
  if (const auto* vectors = dynamic_cast<const OneHotCategorical*>(&**d.held)) return use(*vectors);
  return use(d.as<Categorical>());
}

void bind_constructors(const Table& table) {
  using Maybe = const MaybeTensor&;
  table.function("Normal(loc, scale, validate_args)", of_two_parameters<Normal>);
  table.function("LogNormal(loc, scale, validate_args)", of_two_parameters<LogNormal>);
  table.function("Laplace(loc, scale, validate_args)", of_two_parameters<Laplace>);
  table.function("Uniform(low, high, validate_args)", of_two_parameters<Uniform>);
  table.function("Gamma(concentration, rate, validate_args)", of_two_parameters<Gamma>);
  table.function("Beta(concentration1, concentration0, validate_args)", of_two_parameters<Beta>);
  table.function("Exponential(rate, validate_args)", of_one_parameter<Exponential>);
  table.function("Poisson(rate, validate_args)", of_one_parameter<Poisson>);
  table.function("Dirichlet(concentration, validate_args)", of_one_parameter<Dirichlet>);
  table.function("StudentT(df, loc, scale, validate_args)",
                 [](Other df, Other loc, Other scale, bool validate) -> OwnedDistribution {
                   return StudentT(df, loc, scale, {validate});
                 });
  table.function("Bernoulli(probs, logits, validate_args)",
                 [](const Bound& probs, const Bound& logits, bool validate) -> OwnedDistribution {
                   return Bernoulli({probs, logits, validate});
                 });
  table.function("Categorical(probs, logits, validate_args)", of_categories<Categorical>);
  table.function("OneHotCategorical(probs, logits, validate_args)",
                 of_categories<OneHotCategorical>);
  table.function(
      "MultivariateNormal(loc, covariance_matrix, precision_matrix, scale_tril, validate_args)",
      [](In loc, Maybe covariance, Maybe precision, Maybe factor,
         bool validate) -> OwnedDistribution {
        return MultivariateNormal(loc, {covariance, precision, factor, validate});
      });
}

void bind_common(const Table& table) {
  const Table quick = table.holding_gil();
  quick.function("batch_shape(distribution)", [](Held d) { return d->batch_shape(); });
  quick.function("event_shape(distribution)", [](Held d) { return d->event_shape(); });
  table.function(
      "expand(distribution, batch_shape)",
      [](Held d, const IntList& shape) -> OwnedDistribution { return d.held->expand(shape); });
  table.function("sample(distribution, sample_shape, generator=None)",
                 [](Held d, const IntList& shape, Generator* generator) {
                   return d->sample(shape, {generator});
                 });
  table.function("rsample(distribution, sample_shape, generator=None)",
                 [](Held d, const IntList& shape, Generator* generator) {
                   return d->rsample(shape, {generator});
                 });
  table.function("log_prob(distribution, value)", [](Held d, In x) { return d->log_prob(x); });
  table.function("cdf(distribution, value)", [](Held d, In x) { return d->cdf(x); });
  table.function("icdf(distribution, value)", [](Held d, In x) { return d->icdf(x); });
  table.function("entropy(distribution)", [](Held d) { return d->entropy(); });
  table.function("mean(distribution)", [](Held d) { return d->mean(); });
  table.function("mode(distribution)", [](Held d) { return d->mode(); });
  table.function("variance(distribution)", [](Held d) { return d->variance(); });
  table.function("stddev(distribution)", [](Held d) { return d->stddev(); });
  table.function("kl_divergence(p, q)",
                 [](Held p, Held q) { return kl_divergence(**p.held, **q.held); });
}

void bind_discrete(const Table& table) {
  table.function("probs(distribution)", [](Held d) {
    return with_discrete(d, [](const auto& family) { return family.probs(); });
  });
  table.function("logits(distribution)", [](Held d) {
    return with_discrete(d, [](const auto& family) { return family.logits(); });
  });
  table.function("enumerate_support(distribution, expand)", [](Held d, bool expand) {
    return with_discrete(d, [=](const auto& family) { return family.enumerate_support(expand); });
  });
  table.function("param_shape(distribution)",
                 [](Held d) { return d.as<Categorical>().param_shape(); });
}

void bind_distribution_parameters(const Table& table) {
  using Multivariate = MultivariateNormal;
  const std::pair<const char*, Tensor (*)(Held)> parameters[] = {
      {"low", attribute<Uniform, &Uniform::low>},
      {"high", attribute<Uniform, &Uniform::high>},
      {"scale_tril", attribute<Multivariate, &Multivariate::scale_tril>},
      {"covariance_matrix", attribute<Multivariate, &Multivariate::covariance_matrix>},
      {"precision_matrix", attribute<Multivariate, &Multivariate::precision_matrix>},
      {"concentration1", attribute<Beta, &Beta::concentration1>},
      {"concentration0", attribute<Beta, &Beta::concentration0>},
      {"dirichlet_concentration", attribute<Dirichlet, &Dirichlet::concentration>},
      {"exponential_rate", attribute<Exponential, &Exponential::rate>},
      {"gamma_concentration", attribute<Gamma, &Gamma::concentration>},
      {"gamma_rate", attribute<Gamma, &Gamma::rate>},
      {"laplace_scale", attribute<Laplace, &Laplace::scale>},
      {"log_normal_loc", attribute<LogNormal, &LogNormal::loc>},
      {"log_normal_scale", attribute<LogNormal, &LogNormal::scale>},
      {"student_t_df", attribute<StudentT, &StudentT::df>},
      {"student_t_scale", attribute<StudentT, &StudentT::scale>}};
  for (const auto& [name, get] : parameters) {
    table.function(fmt::format("{}(distribution)", name), get);
  }
}

}  // namespace

void bind_distributions(const Table& module) {
  const Table table = module.submodule("_distributions");
  bind_constructors(table);
  bind_common(table);
  bind_discrete(table);
  bind_distribution_parameters(table);
}

}  // namespace retape::python
