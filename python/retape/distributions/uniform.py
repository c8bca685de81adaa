from retape._C import Tensor, _distributions
from retape.distributions._built_in import OnTheLine


class Uniform(OnTheLine):
    """Even from `low` up to but not including `high`."""

    def __init__(
        self, low: Tensor | float, high: Tensor | float, validate_args: bool | None = None
    ) -> None:
        super().__init__("Uniform", validate_args, low=low, high=high)

    @property
    def low(self) -> Tensor:
        return _distributions.low(self._native)

    @property
    def high(self) -> Tensor:
        return _distributions.high(self._native)
