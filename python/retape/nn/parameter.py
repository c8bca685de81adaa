"""The tensors that a module lists when they are assigned to it."""

from retape import _C
from retape._C import Tensor


class Parameter(Tensor):
    """A leaf on the memory of `data`. A module lists each one that is assigned to it."""

    def __init__(self, data: Tensor | None = None, requires_grad: bool = True) -> None:
        _C._initialize(self, _C.empty(0) if data is None else data)
        self.requires_grad_(requires_grad)

    def __repr__(self) -> str:
        return f"Parameter containing:\n{super().__repr__()}"


class Buffer(Tensor):
    """A tensor on the memory of `data`, which a module lists as a buffer when it is assigned."""

    def __init__(self, data: Tensor | None = None, *, persistent: bool = True) -> None:
        _C._initialize(self, _C.empty(0) if data is None else data)
        self.requires_grad_(data is not None and data.requires_grad)
        self.persistent = persistent
