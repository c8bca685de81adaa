from retape._C import Tensor, _distributions
from retape.distributions._built_in import Continuous


class MultivariateNormal(Continuous):
    """A Gaussian over vectors as long as the last dim of `loc`. Give one of the three matrices."""

    def __init__(
        self,
        loc: Tensor,
        covariance_matrix: Tensor | None = None,
        precision_matrix: Tensor | None = None,
        scale_tril: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        super().__init__(
            "MultivariateNormal",
            validate_args,
            loc=loc,
            covariance_matrix=covariance_matrix,
            precision_matrix=precision_matrix,
            scale_tril=scale_tril,
        )

    @property
    def loc(self) -> Tensor:
        return _distributions.mean(self._native)

    @property
    def covariance_matrix(self) -> Tensor:
        return _distributions.covariance_matrix(self._native)

    @property
    def precision_matrix(self) -> Tensor:
        return _distributions.precision_matrix(self._native)

    @property
    def scale_tril(self) -> Tensor:
        return _distributions.scale_tril(self._native)
