from retape._C import Tensor
from retape._types import Size
from retape.distributions._built_in import Discrete


class Bernoulli(Discrete):
    """1 with some probability and otherwise 0. Give either `probs` or `logits`."""

    def __init__(
        self,
        probs: Tensor | float | None = None,
        logits: Tensor | float | None = None,
        validate_args: bool | None = None,
    ) -> None:
        super().__init__("Bernoulli", validate_args, probs=probs, logits=logits)

    @property
    def param_shape(self) -> Size:
        return self.batch_shape
