from retape._C import Tensor, _distributions
from retape.distributions._built_in import Continuous


class StudentT(Continuous):
    """Student's t with `df` degrees of freedom."""

    def __init__(
        self,
        df: Tensor | float,
        loc: Tensor | float = 0.0,
        scale: Tensor | float = 1.0,
        validate_args: bool | None = None,
    ) -> None:
        super().__init__("StudentT", validate_args, df=df, loc=loc, scale=scale)

    @property
    def df(self) -> Tensor:
        return _distributions.student_t_df(self._native)

    @property
    def loc(self) -> Tensor:
        return _distributions.mode(self._native)

    @property
    def scale(self) -> Tensor:
        return _distributions.student_t_scale(self._native)
