from collections.abc import Sequence
from typing import Self

from retape._C import Tensor, _distributions
from retape.distributions._built_in import Native, require_instance
from retape.distributions.categorical import Categorical
from retape.distributions.distribution import Distribution


class MixtureSameFamily(Native):
    """Draws from one of the components along the last batch dim. The two parts validate."""

    def __init__(
        self,
        mixture_distribution: Categorical,
        component_distribution: Distribution,
        validate_args: bool | None = None,
    ) -> None:
        require_instance("MixtureSameFamily", mixture_distribution, Categorical)
        require_instance("MixtureSameFamily", component_distribution, Distribution)
        super().__init__(
            "MixtureSameFamily",
            validate_args,
            mixture=mixture_distribution,
            components=component_distribution,
        )
        self._mixture = mixture_distribution

    @property
    def mixture_distribution(self) -> Categorical:
        return self._mixture

    @property
    def component_distribution(self) -> Distribution:
        components: Distribution = _distributions.components(self._native)
        return components

    @property
    def mean(self) -> Tensor:
        return _distributions.mean(self._native)

    @property
    def variance(self) -> Tensor:
        return _distributions.variance(self._native)

    def expand(self, batch_shape: Sequence[int]) -> Self:
        expanded = super().expand(batch_shape)
        expanded._mixture = self._mixture.expand(batch_shape)
        return expanded

    def cdf(self, value: Tensor) -> Tensor:
        return _distributions.cdf(self._native, value)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(\n  {self._mixture},\n  {self.component_distribution})"
