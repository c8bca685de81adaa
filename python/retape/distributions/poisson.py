from retape._C import Tensor, _distributions
from retape.distributions._built_in import BuiltIn


class Poisson(BuiltIn):
    """A count whose mean is `rate`."""

    def __init__(self, rate: Tensor | float, validate_args: bool | None = None) -> None:
        super().__init__("Poisson", validate_args, rate=rate)

    @property
    def rate(self) -> Tensor:
        return _distributions.mean(self._native)

    def entropy(self) -> Tensor:
        raise self._lacks("entropy")
