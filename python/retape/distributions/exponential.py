from retape._C import Tensor, _distributions
from retape.distributions._built_in import OnTheLine


class Exponential(OnTheLine):
    """The time until the first of events that come at a steady `rate`."""

    def __init__(self, rate: Tensor | float, validate_args: bool | None = None) -> None:
        super().__init__("Exponential", validate_args, rate=rate)

    @property
    def rate(self) -> Tensor:
        return _distributions.exponential_rate(self._native)
