import copy
import pickle

import mpmath
import pytest

import retape as rt
from retape import distributions
from retape.distributions import (
    Bernoulli,
    Categorical,
    Distribution,
    MultivariateNormal,
    Normal,
    Uniform,
    kl_divergence,
    register_kl,
)


def one_of_each():
    x = rt.tensor([0.25, 0.5], requires_grad=True)
    return [
        Normal(x, 2),
        Uniform(x, 1),
        Bernoulli(x),
        Categorical(logits=x),
        MultivariateNormal(x, rt.eye(2)),
        distributions.Beta(x, 2),
        distributions.Dirichlet(x),
        distributions.Exponential(x),
        distributions.Gamma(x, 2),
        distributions.Laplace(x, 2),
        distributions.LogNormal(x, 2),
        distributions.OneHotCategorical(x),
        distributions.Poisson(x),
        distributions.StudentT(x),
        distributions.Independent(Normal(x, 2), 1),
        distributions.MixtureSameFamily(Categorical(x), Normal(x, 2)),
        distributions.TransformedDistribution(Normal(x, 1), distributions.TanhTransform()),
    ]


@pytest.mark.parametrize("original", one_of_each(), ids=repr)
def test_a_copy_is_the_same_distribution(original):
    for d in original, original.expand((3, 2)):
        x = d.sample((4,))
        for twin in copy.copy(d), copy.deepcopy(d), pickle.loads(pickle.dumps(d)):
            assert (type(twin), twin.batch_shape) == (type(d), d.batch_shape)
            assert twin.log_prob(x).equal(d.log_prob(x))


@pytest.mark.parametrize("d", one_of_each(), ids=repr)
def test_only_rsample_is_on_the_tape(d):
    assert not d.sample().requires_grad
    if d.has_rsample:
        assert d.rsample().requires_grad
    else:
        with pytest.raises(NotImplementedError, match="has no rsample"):
            d.rsample()


def test_validation_can_be_turned_off_for_one_or_by_default():
    with pytest.raises(ValueError, match="scale must be positive, got -1"):
        Normal(0, -1)
    assert Normal(0, -1, validate_args=False).entropy().isnan()
    Distribution.set_default_validate_args(False)
    try:
        assert Uniform(0, 1).log_prob(rt.tensor(2.0)) == -rt.inf
        with pytest.raises(ValueError, match="low must be below high"):
            Uniform(1, 0, validate_args=True)
    finally:
        Distribution.set_default_validate_args(True)


def test_arguments_of_the_wrong_type_are_refused():
    with pytest.raises(TypeError, match="probs"):
        Categorical([0.5, 0.5])
    with pytest.raises(TypeError, match="value"):
        Normal(0, 1).log_prob(0.5)
    with pytest.raises(TypeError, match="sample_shape"):
        Normal(0, 1).sample(3)
    with pytest.raises(TypeError, match="subclass of Distribution"):
        register_kl(Normal, int)
    with pytest.raises(AttributeError):
        Normal(0, 1).loc = rt.ones(())


def test_kl_divergence_takes_the_nearest_rule():
    class Standard(Normal):
        def __init__(self):
            super().__init__(0, 1)

    assert kl_divergence(Standard(), Normal(2, 1)) == 2
    register_kl(Standard, Normal)(lambda p, q: -q.loc)
    assert kl_divergence(Standard(), Normal(2, 1)) == -2
    assert kl_divergence(Normal(2, 1), Standard()) == 2
    with pytest.raises(NotImplementedError, match="no rule for Standard and Bernoulli"):
        kl_divergence(Standard(), Bernoulli(0.5))


def test_a_distribution_of_ones_own_samples_through_its_rsample():
    class Exponential(Distribution):
        def __init__(self, rate):
            self.rate = rate
            super().__init__(rate.shape)

        def rsample(self, sample_shape=()):
            return -rt.rand(self._extended_shape(sample_shape)).log() / self.rate

    x = Exponential(rt.ones(2, requires_grad=True)).sample((3,))
    assert (x.shape, x.requires_grad) == ((3, 2), False)


def test_compound_distributions_use_the_classes_and_rules_of_a_program():
    class Doubled(Normal):
        def log_prob(self, value):
            return 2 * super().log_prob(value)

    x = rt.ones(3)
    p, q = (distributions.Independent(family(x, 1), 1) for family in (Doubled, Normal))
    assert p.expand((2,)).log_prob(x).equal(2 * q.log_prob(x).expand(2))
    assert type(p.expand((2,)).base_dist) is Doubled
    register_kl(Doubled, Normal)(lambda p, q: p.loc)
    assert kl_divergence(p, q) == 3


def test_a_transform_of_ones_own_has_a_cache():
    class Squash(distributions.Transform):
        sign = 1

        def _call(self, x):
            return x.tanh()

        def _inverse(self, y):
            return y.atanh()

        def log_abs_det_jacobian(self, x, y):
            return distributions.TanhTransform().log_abs_det_jacobian(x, y)

    class Squashed(distributions.TransformedDistribution):
        def __init__(self, loc, cache_size):
            self.base_dist = Normal(loc, 1)
            super().__init__(self.base_dist, [Squash(cache_size)])

    loc = rt.full((20_000,), 20.0, requires_grad=True)
    for cache_size in 0, 1:
        d = Squashed(loc, cache_size)
        assert d.log_prob(d.rsample()).isfinite().all() == bool(cache_size)
    assert Squashed(rt.zeros(()), 0).cdf(rt.zeros(())) == 0.5
    with pytest.raises(AttributeError, match="fixed"):
        d.base_dist = Normal(0, 1)


def test_the_gradient_of_a_gamma_sample_keeps_its_probability():
    concentration = rt.tensor([0.05, 0.7, 3, 40, 100, 900], dtype=rt.float64).repeat(8)
    rt.manual_seed(0)
    samples = distributions.Gamma(concentration.requires_grad_(), 1).rsample()
    samples.sum().backward()
    with mpmath.workdps(30):
        for a, x, slope in rt.stack([concentration, samples, concentration.grad], 1).tolist():
            by_a = mpmath.diff(lambda a, x=x: mpmath.gammainc(a, 0, x, regularized=True), a)
            density = mpmath.exp((a - 1) * mpmath.log(x) - x - mpmath.loggamma(a))
            assert slope == pytest.approx(float(-by_a / density), rel=1e-10, abs=0)


def test_each_sample_of_a_vmap_draws_its_own_gamma():
    def slope(a):
        return distributions.Gamma(a, 1, validate_args=False).rsample()

    slopes = rt.func.vmap(rt.func.grad(slope), randomness="different")(rt.full((2000,), 2.0))
    assert abs(slopes.mean() - 1) < 0.05 < slopes.std()
