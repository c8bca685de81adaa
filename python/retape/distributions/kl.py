"""The KL divergence, chosen by the classes of its two arguments."""

import itertools
from collections.abc import Callable
from typing import Any, TypeVar

from retape._C import Tensor, _distributions
from retape.distributions._built_in import Native
from retape.distributions.bernoulli import Bernoulli
from retape.distributions.beta import Beta
from retape.distributions.categorical import Categorical
from retape.distributions.dirichlet import Dirichlet
from retape.distributions.distribution import Distribution
from retape.distributions.exponential import Exponential
from retape.distributions.gamma import Gamma
from retape.distributions.independent import Independent
from retape.distributions.laplace import Laplace
from retape.distributions.log_normal import LogNormal
from retape.distributions.multivariate_normal import MultivariateNormal
from retape.distributions.normal import Normal
from retape.distributions.one_hot_categorical import OneHotCategorical
from retape.distributions.poisson import Poisson
from retape.distributions.transformed_distribution import TransformedDistribution
from retape.distributions.uniform import Uniform

_Rule = TypeVar("_Rule", bound=Callable[[Any, Any], Tensor])


def _built_in(p: Native, q: Native) -> Tensor:
    return _distributions.kl_divergence(p._native, q._native)


def _of_bases(p: Any, q: Any) -> Tensor:
    """This stays in Python, so that the bases find the rules that a program has registered."""
    dims = len(p.event_shape) - len(p.base_dist.event_shape)
    if p.event_shape != q.event_shape or p.base_dist.event_shape != q.base_dist.event_shape:
        raise NotImplementedError("kl_divergence: there is no rule for event shapes that differ")
    if getattr(p, "transforms", None) != getattr(q, "transforms", None):
        raise NotImplementedError("kl_divergence: there is no rule for transforms that differ")
    each = kl_divergence(p.base_dist, q.base_dist)
    return each.flatten(-dims).sum(-1) if dims else each


_WITHIN_FAMILY = [
    Bernoulli,
    Beta,
    Categorical,
    Dirichlet,
    Exponential,
    Gamma,
    Laplace,
    LogNormal,
    MultivariateNormal,
    Normal,
    OneHotCategorical,
    Poisson,
    Uniform,
]

_rules: dict[tuple[type, type], Callable[[Any, Any], Tensor]] = {
    **{(family, family): _built_in for family in _WITHIN_FAMILY},
    **{(p, Normal): _built_in for p in (Beta, Exponential, Gamma, Laplace, Uniform)},
    (Beta, Uniform): _built_in,
    (Exponential, Gamma): _built_in,
    (Gamma, Exponential): _built_in,
    (Normal, Laplace): _built_in,
    (Normal, Uniform): _built_in,
    (Independent, Independent): _of_bases,
    (TransformedDistribution, TransformedDistribution): _of_bases,
}


def register_kl(type_p: type[Distribution], type_q: type[Distribution]) -> Callable[[_Rule], _Rule]:
    """Decorates a function of `(p, q)`, which then serves these classes and their subclasses."""
    for given in type_p, type_q:
        if not (isinstance(given, type) and issubclass(given, Distribution)):
            raise TypeError(f"register_kl: expected a subclass of Distribution, got {given!r}")

    def register(rule: _Rule) -> _Rule:
        _rules[type_p, type_q] = rule
        return rule

    return register


def kl_divergence(p: Distribution, q: Distribution) -> Tensor:
    """The mean of log p - log q under p, by the rule nearest to p's class and then to q's."""
    for classes in itertools.product(type(p).__mro__, type(q).__mro__):
        if classes in _rules:
            return _rules[classes](p, q)
    raise NotImplementedError(
        f"kl_divergence: there is no rule for {type(p).__name__} and {type(q).__name__}; "
        "add one with register_kl"
    )
