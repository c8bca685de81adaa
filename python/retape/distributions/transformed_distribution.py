from collections.abc import Sequence

from retape._C import Tensor, _distributions
from retape.distributions._built_in import Native, require_instance
from retape.distributions.distribution import Distribution
from retape.distributions.transforms import Transform


class TransformedDistribution(Native):
    """The distribution of a sample of the base after each of the transforms in turn."""

    def __init__(
        self,
        base_distribution: Distribution,
        transforms: Transform | Sequence[Transform],
        validate_args: bool | None = None,
    ) -> None:
        chain = tuple(transforms) if isinstance(transforms, Sequence) else (transforms,)
        require_instance("TransformedDistribution", base_distribution, Distribution)
        for transform in chain:
            require_instance("TransformedDistribution", transform, Transform)
        super().__init__(
            "TransformedDistribution", validate_args, base=base_distribution, transforms=chain
        )
        self.has_rsample = base_distribution.has_rsample

    @property
    def base_dist(self) -> Distribution:
        if "_native" not in vars(self):
            return self._early_base
        base: Distribution = _distributions.transformed_base(self._native)
        return base

    # Subclasses often keep their base here, and then pass it to this constructor.
    @base_dist.setter
    def base_dist(self, base: Distribution) -> None:
        if "_native" in vars(self):
            raise AttributeError("TransformedDistribution: base_dist is fixed once it is made")
        self._early_base = base

    @property
    def transforms(self) -> list[Transform]:
        return list(self._parameters["transforms"])

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return _distributions.rsample(self._native, sample_shape)

    def cdf(self, value: Tensor) -> Tensor:
        return _distributions.cdf(self._native, value)

    def icdf(self, value: Tensor) -> Tensor:
        return _distributions.icdf(self._native, value)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.base_dist}, {self.transforms})"
