"""Distributions that hand every call to one made in C++."""

from collections.abc import Sequence
from typing import Any, Self

from retape._C import Tensor, _distributions
from retape.distributions.distribution import Distribution


def require_instance(family: str, given: object, expected: type) -> None:
    if not isinstance(given, expected):
        raise TypeError(f"{family}: expected a {expected.__name__}, got {type(given).__name__}")


class Native(Distribution):
    """It has only the methods that every family has."""

    def __init__(self, family: str, validate_args: bool | None, **parameters: Any) -> None:
        self._family, self._parameters = family, parameters
        validate = bool(self._validate_args if validate_args is None else validate_args)
        self._native = getattr(_distributions, family)(*parameters.values(), validate)
        super().__init__(
            _distributions.batch_shape(self._native),
            _distributions.event_shape(self._native),
            validate,
        )

    def expand(self, batch_shape: Sequence[int]) -> Self:
        expanded = object.__new__(type(self))
        vars(expanded).update(vars(self), _native=_distributions.expand(self._native, batch_shape))
        expanded._batch_shape = _distributions.batch_shape(expanded._native)
        return expanded

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return _distributions.sample(self._native, sample_shape)

    def log_prob(self, value: Tensor) -> Tensor:
        return _distributions.log_prob(self._native, value)

    # The C++ object cannot be pickled, so a copy makes its own from the parameters.
    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_native"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        make = getattr(_distributions, self._family)
        native = make(*self._parameters.values(), self._validate_args)
        self._native = _distributions.expand(native, self._batch_shape)

    def __repr__(self) -> str:
        shown = []
        for name, given in self._parameters.items():
            if given is not None:
                value = getattr(self, name)
                shown.append(f"{name}: {value if value.numel() == 1 else value.shape}")
        return f"{type(self).__name__}({', '.join(shown)})"


class BuiltIn(Native):
    @property
    def mean(self) -> Tensor:
        return _distributions.mean(self._native)

    @property
    def mode(self) -> Tensor:
        return _distributions.mode(self._native)

    @property
    def variance(self) -> Tensor:
        return _distributions.variance(self._native)

    @property
    def stddev(self) -> Tensor:
        return _distributions.stddev(self._native)

    def entropy(self) -> Tensor:
        return _distributions.entropy(self._native)


class Continuous(BuiltIn):
    has_rsample = True

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return _distributions.rsample(self._native, sample_shape)


class OnTheLine(Continuous):
    def cdf(self, value: Tensor) -> Tensor:
        return _distributions.cdf(self._native, value)

    def icdf(self, value: Tensor) -> Tensor:
        return _distributions.icdf(self._native, value)


class Discrete(BuiltIn):
    has_enumerate_support = True

    @property
    def probs(self) -> Tensor:
        return _distributions.probs(self._native)

    @property
    def logits(self) -> Tensor:
        return _distributions.logits(self._native)

    def enumerate_support(self, expand: bool = True) -> Tensor:
        return _distributions.enumerate_support(self._native, expand)
