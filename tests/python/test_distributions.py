import copy
import pickle

import pytest

import retape as rt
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
