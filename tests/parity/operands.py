"""Carries values between PyTorch and the library under test."""

from typing import Any

import torch

from .samples import Sample, dtype_name
from .values import WIDER


def to_library(library: Any, tensor: torch.Tensor) -> Any:
    """Shares the memory."""
    return tensor if library is torch else library.from_dlpack(tensor)


def to_pytorch(tensor: Any) -> torch.Tensor:
    if isinstance(tensor, torch.Tensor):
        return tensor.detach().resolve_conj().resolve_neg()
    return torch.from_dlpack(tensor.detach())


class _Memory:
    """A private copy of all the storage behind a sample's tensor."""

    def __init__(self, library: Any, tensor: torch.Tensor, widen: bool) -> None:
        # Held so that no other storage takes its address, by which this one is looked up.
        self.original = torch.empty(0, dtype=tensor.dtype).set_(tensor.untyped_storage())
        dtype = WIDER.get(tensor.dtype, tensor.dtype) if widen else tensor.dtype
        self.copy = self.original.to(dtype, copy=True)
        self.before = self.copy.clone()  # copying a bool turns any stray byte into 1
        self.flat = to_library(library, self.copy)

    def holds(self, address: int) -> bool:
        return 0 <= address - int(self.copy.data_ptr()) < int(self.copy.nbytes)

    def is_changed(self) -> bool:
        return not torch.equal(self.before.view(torch.uint8), self.copy.view(torch.uint8))


class Operands:
    """A sample rebuilt in one library, with the same strides, offsets and sharing of memory."""

    def __init__(self, library: Any, sample: Sample, record: bool, widen: bool = False) -> None:
        self._library, self._record, self._widen = library, record, widen
        self._memories: dict[tuple[int, torch.dtype], _Memory] = {}
        self._tensors: dict[int, Any] = {}
        self.leaves: list[Any] = []
        self.sample = sample.map(self._rebuild)

    def viewed_by(self, tensor: Any) -> int | None:
        """Which operand's memory the tensor lies in, if any."""
        address = tensor.data_ptr() if tensor.numel() > 0 else 0
        return next((i for i, m in enumerate(self._memories.values()) if m.holds(address)), None)

    def changed(self) -> list[int]:
        return [i for i, memory in enumerate(self._memories.values()) if memory.is_changed()]

    def _rebuild(self, value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            if id(value) not in self._tensors:
                self._tensors[id(value)] = self._rebuild_tensor(value)
            return self._tensors[id(value)]
        if isinstance(value, torch.dtype) and self._widen:
            return WIDER.get(value, value)
        if isinstance(value, torch.dtype | torch.memory_format | torch.layout):
            return getattr(self._library, dtype_name(value))
        if isinstance(value, torch.device):
            return self._library.device(str(value))
        return value

    def _rebuild_tensor(self, source: torch.Tensor) -> Any:
        values = to_pytorch(source)
        key = (values.untyped_storage().data_ptr(), values.dtype)
        if key not in self._memories:
            self._memories[key] = _Memory(self._library, values, self._widen)
        layout = tuple(values.shape), values.stride(), values.storage_offset()
        tensor = self._memories[key].flat.as_strided(*layout).detach()
        if self._record and source.requires_grad:
            self.leaves.append(tensor.requires_grad_())
        return tensor
