from retape._C import Tensor, _distributions
from retape.distributions._built_in import Continuous


class Beta(Continuous):
    """Over numbers between 0 and 1, toward which `concentration0` and `concentration1` pull."""

    def __init__(
        self,
        concentration1: Tensor | float,
        concentration0: Tensor | float,
        validate_args: bool | None = None,
    ) -> None:
        super().__init__(
            "Beta", validate_args, concentration1=concentration1, concentration0=concentration0
        )

    @property
    def concentration1(self) -> Tensor:
        return _distributions.concentration1(self._native)

    @property
    def concentration0(self) -> Tensor:
        return _distributions.concentration0(self._native)
