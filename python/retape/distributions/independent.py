from retape._C import _distributions
from retape.distributions._built_in import Continuous, require_instance
from retape.distributions.distribution import Distribution


class Independent(Continuous):
    """Takes the last batch dims of a distribution for dims of its events. The base validates."""

    def __init__(
        self,
        base_distribution: Distribution,
        reinterpreted_batch_ndims: int,
        validate_args: bool | None = None,
    ) -> None:
        require_instance("Independent", base_distribution, Distribution)
        super().__init__(
            "Independent", validate_args, base=base_distribution, dims=reinterpreted_batch_ndims
        )
        self.has_rsample = base_distribution.has_rsample

    @property
    def base_dist(self) -> Distribution:
        base: Distribution = _distributions.independent_base(self._native)
        return base

    @property
    def reinterpreted_batch_ndims(self) -> int:
        return int(self._parameters["dims"])

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.base_dist}, {self.reinterpreted_batch_ndims})"
