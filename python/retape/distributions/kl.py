"""The KL divergence, chosen by the classes of its two arguments."""

import itertools
from collections.abc import Callable
from typing import Any, TypeVar

from retape._C import Tensor, _distributions
from retape.distributions._built_in import BuiltIn
from retape.distributions.bernoulli import Bernoulli
from retape.distributions.categorical import Categorical
from retape.distributions.distribution import Distribution
from retape.distributions.multivariate_normal import MultivariateNormal
from retape.distributions.normal import Normal
from retape.distributions.uniform import Uniform

_Rule = TypeVar("_Rule", bound=Callable[[Any, Any], Tensor])


def _built_in(p: BuiltIn, q: BuiltIn) -> Tensor:
    return _distributions.kl_divergence(p._native, q._native)


_rules: dict[tuple[type, type], Callable[[Any, Any], Tensor]] = {
    (Normal, Normal): _built_in,
    (Normal, Uniform): _built_in,
    (Uniform, Normal): _built_in,
    (Uniform, Uniform): _built_in,
    (Bernoulli, Bernoulli): _built_in,
    (Categorical, Categorical): _built_in,
    (MultivariateNormal, MultivariateNormal): _built_in,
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
