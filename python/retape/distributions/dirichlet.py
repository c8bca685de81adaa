from retape._C import Tensor, _distributions
from retape.distributions._built_in import Continuous


class Dirichlet(Continuous):
    """Over vectors of shares that sum to 1, as long as the last dim of `concentration`."""

    def __init__(self, concentration: Tensor, validate_args: bool | None = None) -> None:
        super().__init__("Dirichlet", validate_args, concentration=concentration)

    @property
    def concentration(self) -> Tensor:
        return _distributions.dirichlet_concentration(self._native)
