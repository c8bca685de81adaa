"""The tensors that a module trains."""

from retape import _C
from retape._C import Tensor


class Parameter(Tensor):
    """A leaf on the memory of `data`. A module lists each one that is assigned to it."""

    def __init__(self, data: Tensor | None = None, requires_grad: bool = True) -> None:
        _C._initialize(self, _C.empty(0) if data is None else data)
        self.requires_grad_(requires_grad)

    def __repr__(self) -> str:
        return f"Parameter containing:\n{super().__repr__()}"
