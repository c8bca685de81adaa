from retape._C import Tensor, _distributions
from retape._types import Size
from retape.distributions._built_in import Discrete


class Categorical(Discrete):
    """The number of one of the categories that the last dim of `probs` or `logits` lists."""

    def __init__(
        self,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        super().__init__("Categorical", validate_args, probs=probs, logits=logits)

    @property
    def param_shape(self) -> Size:
        return _distributions.param_shape(self._native)
