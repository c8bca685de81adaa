from retape._C import Tensor
from retape._types import Size
from retape.distributions._built_in import Discrete


class OneHotCategorical(Discrete):
    """A Categorical whose events are vectors with a single 1."""

    def __init__(
        self,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        super().__init__("OneHotCategorical", validate_args, probs=probs, logits=logits)

    @property
    def param_shape(self) -> Size:
        return self._extended_shape()
