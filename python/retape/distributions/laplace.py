from retape._C import Tensor, _distributions
from retape.distributions._built_in import OnTheLine


class Laplace(OnTheLine):
    """The density is proportional to exp(-abs(x - loc) / scale)."""

    def __init__(
        self, loc: Tensor | float, scale: Tensor | float, validate_args: bool | None = None
    ) -> None:
        super().__init__("Laplace", validate_args, loc=loc, scale=scale)

    @property
    def loc(self) -> Tensor:
        return _distributions.mean(self._native)

    @property
    def scale(self) -> Tensor:
        return _distributions.laplace_scale(self._native)
