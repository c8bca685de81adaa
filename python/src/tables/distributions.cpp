// The distributions, as capsules that the classes of retape.distributions hold.

#include "retape/distributions.h"

#include <memory>

#include "table.h"

namespace retape::python {
namespace {

using namespace distributions;

// The overloads here would otherwise hide the common ones.
using python::load;
using python::to_python;

constexpr const char* distribution_capsule = "retape.distribution";

/// The distribution in a capsule. The Shape is a sample's, and tells how long a call may run.
template <class Family>
struct Borrowed : Shape {
  const Family* operator->() const { return distribution; }

  const Family* distribution = nullptr;
};

template <class Family>
bool load(nb::handle object, Borrowed<Family>& out) {
  if (!PyCapsule_IsValid(object.ptr(), distribution_capsule)) return false;
  const auto* held =
      static_cast<Distribution*>(PyCapsule_GetPointer(object.ptr(), distribution_capsule));
  out.distribution = dynamic_cast<const Family*>(held);
  out.append(held->batch_shape().begin(), held->batch_shape().end());
  out.append(held->event_shape().begin(), held->event_shape().end());
  return out.distribution != nullptr;
}

struct OwnedDistribution {
  template <class Family>
  OwnedDistribution(Family made) : distribution(std::make_unique<Family>(std::move(made))) {}

  std::unique_ptr<Distribution> distribution;
};

nb::object to_python(OwnedDistribution owned) {
  return nb::capsule(owned.distribution.release(), distribution_capsule,
                     [](void* held) noexcept { delete static_cast<Distribution*>(held); });
}

}  // namespace

template <class Family>
constexpr const char* as_parameter<Borrowed<Family>> = "Any";
template <>
constexpr const char* as_result<OwnedDistribution> = "Any";

namespace {

template <class Family>
using Of = const Borrowed<Family>&;
using Any = Of<Distribution>;

template <class Family, auto Get>
Tensor attribute(Of<Family> d) {
  return (d.distribution->*Get)();
}

template <class Family>
OwnedDistribution expanded(Of<Family> d, const IntList& batch_shape) {
  return d->expand(batch_shape);
}

template <class Family>
void bind_continuous(const Table& table) {
  table.function("expand(distribution, batch_shape)", expanded<Family>);
  table.function("rsample(distribution, sample_shape)",
                 [](Of<Family> d, const IntList& shape) { return d->rsample(shape); });
}

template <class Family>
void bind_on_the_line(const Table& table) {
  table.function("cdf(distribution, value)", [](Of<Family> d, In x) { return d->cdf(x); });
  table.function("icdf(distribution, value)", [](Of<Family> d, In x) { return d->icdf(x); });
}

template <class Family>
void bind_discrete(const Table& table) {
  table.function("expand(distribution, batch_shape)", expanded<Family>);
  table.function("probs(distribution)", attribute<Family, &Family::probs>);
  table.function("logits(distribution)", attribute<Family, &Family::logits>);
  table.function("enumerate_support(distribution, expand)",
                 [](Of<Family> d, bool expand) { return d->enumerate_support(expand); });
}

template <class P, class Q = P>
void bind_kl(const Table& table) {
  table.function("kl_divergence(p, q)",
                 [](Of<P> p, Of<Q> q) { return kl_divergence(*p.distribution, *q.distribution); });
}

void bind_constructors(const Table& table) {
  using Maybe = const MaybeTensor&;
  table.function("Normal(loc, scale, validate_args)",
                 [](Other loc, Other scale, bool validate) -> OwnedDistribution {
                   return Normal(loc, scale, {validate});
                 });
  table.function("Uniform(low, high, validate_args)",
                 [](Other low, Other high, bool validate) -> OwnedDistribution {
                   return Uniform(low, high, {validate});
                 });
  table.function("Bernoulli(probs, logits, validate_args)",
                 [](const Bound& probs, const Bound& logits, bool validate) -> OwnedDistribution {
                   return Bernoulli({probs, logits, validate});
                 });
  table.function("Categorical(probs, logits, validate_args)",
                 [](Maybe probs, Maybe logits, bool validate) -> OwnedDistribution {
                   return Categorical({probs, logits, validate});
                 });
  table.function(
      "MultivariateNormal(loc, covariance_matrix, precision_matrix, scale_tril, validate_args)",
      [](In loc, Maybe covariance, Maybe precision, Maybe factor,
         bool validate) -> OwnedDistribution {
        return MultivariateNormal(loc, {covariance, precision, factor, validate});
      });
}

void bind_common(const Table& table) {
  const Table quick = table.holding_gil();
  quick.function("batch_shape(distribution)", [](Any d) { return d->batch_shape(); });
  quick.function("event_shape(distribution)", [](Any d) { return d->event_shape(); });
  table.function("sample(distribution, sample_shape)",
                 [](Any d, const IntList& shape) { return d->sample(shape); });
  table.function("log_prob(distribution, value)", [](Any d, In x) { return d->log_prob(x); });
  table.function("entropy(distribution)", [](Any d) { return d->entropy(); });
  table.function("mean(distribution)", [](Any d) { return d->mean(); });
  table.function("mode(distribution)", [](Any d) { return d->mode(); });
  table.function("variance(distribution)", [](Any d) { return d->variance(); });
  table.function("stddev(distribution)", [](Any d) { return d->stddev(); });
}

}  // namespace

void bind_distributions(const Table& module) {
  using Multivariate = MultivariateNormal;
  const Table table = module.submodule("_distributions");
  bind_constructors(table);
  bind_common(table);
  bind_continuous<Normal>(table);
  bind_continuous<Uniform>(table);
  bind_continuous<Multivariate>(table);
  bind_on_the_line<Normal>(table);
  bind_on_the_line<Uniform>(table);
  bind_discrete<Bernoulli>(table);
  bind_discrete<Categorical>(table);

  table.function("low(distribution)", attribute<Uniform, &Uniform::low>);
  table.function("high(distribution)", attribute<Uniform, &Uniform::high>);
  table.function("param_shape(distribution)", [](Of<Categorical> d) { return d->param_shape(); });
  table.function("scale_tril(distribution)", attribute<Multivariate, &Multivariate::scale_tril>);
  table.function("covariance_matrix(distribution)",
                 attribute<Multivariate, &Multivariate::covariance_matrix>);
  table.function("precision_matrix(distribution)",
                 attribute<Multivariate, &Multivariate::precision_matrix>);

  bind_kl<Normal>(table);
  bind_kl<Normal, Uniform>(table);
  bind_kl<Uniform, Normal>(table);
  bind_kl<Uniform>(table);
  bind_kl<Bernoulli>(table);
  bind_kl<Categorical>(table);
  bind_kl<Multivariate>(table);
}

}  // namespace retape::python
