from retape._C import Tensor, _distributions
from retape.distributions._built_in import OnTheLine


class LogNormal(OnTheLine):
    """The exponential of a Normal with this `loc` and `scale`."""

    def __init__(
        self, loc: Tensor | float, scale: Tensor | float, validate_args: bool | None = None
    ) -> None:
        super().__init__("LogNormal", validate_args, loc=loc, scale=scale)

    @property
    def loc(self) -> Tensor:
        return _distributions.log_normal_loc(self._native)

    @property
    def scale(self) -> Tensor:
        return _distributions.log_normal_scale(self._native)
