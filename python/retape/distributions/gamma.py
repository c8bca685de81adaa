from collections.abc import Sequence

from retape._C import Generator, Tensor, _distributions
from retape.distributions._built_in import Continuous


class Gamma(Continuous):
    """The density is proportional to x ** (concentration - 1) * exp(-rate * x)."""

    def __init__(
        self, concentration: Tensor | float, rate: Tensor | float, validate_args: bool | None = None
    ) -> None:
        super().__init__("Gamma", validate_args, concentration=concentration, rate=rate)

    @property
    def concentration(self) -> Tensor:
        return _distributions.gamma_concentration(self._native)

    @property
    def rate(self) -> Tensor:
        return _distributions.gamma_rate(self._native)

    def sample(
        self, sample_shape: Sequence[int] = (), *, generator: Generator | None = None
    ) -> Tensor:
        return _distributions.sample(self._native, sample_shape, generator)

    def rsample(
        self, sample_shape: Sequence[int] = (), generator: Generator | None = None
    ) -> Tensor:
        return _distributions.rsample(self._native, sample_shape, generator)
