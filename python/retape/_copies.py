"""Makes the copies of tensors that share memory share it too, for deepcopy and pickle."""

from __future__ import annotations

import bisect
import weakref
from typing import Any, NamedTuple

from retape import _C, _types, errors
from retape._C import Tensor


class Storage:
    """Stands for one storage during one deepcopy or unpickling.

    A copy holds only its own elements, so a row of a large table stays small. Once two copies
    overlap, all of them move to a block as large as the original storage.
    """

    def __init__(self, size: int, original: Tensor | None = None) -> None:
        self._size = size
        self._original = original  # so that no other storage gets its address meanwhile
        self._block: Tensor | None = None
        self._apart: list[tuple[int, int, Tensor, tuple[int, ...], int]] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return Storage, (self._size,)

    def add(self, copy: Tensor, strides: tuple[int, ...], offset: int) -> None:
        """Takes the copy of a tensor that had these strides and this offset."""
        if self._block is not None:
            _move(copy, self._block, strides, offset)
            return
        if not self._apart and (copy.nbytes, copy.stride(), offset) == (self._size, strides, 0):
            self._block = copy.detach()
            return
        reach = sum((size - 1) * stride for size, stride in zip(copy.shape, strides, strict=True))
        start, end = offset * copy.itemsize, (offset + reach + 1) * copy.itemsize
        position = bisect.bisect_left(self._apart, end, key=lambda entry: entry[0])
        overlaps = position > 0 and self._apart[position - 1][1] > start
        self._apart.insert(position, (start, end, copy, strides, offset))
        if overlaps:
            self._block = _C.empty(self._size, dtype=_types.uint8, device=copy.device)
            for _, _, earlier, its_strides, its_offset in self._apart:
                _move(earlier, self._block, its_strides, its_offset)
            self._apart.clear()


def _move(copy: Tensor, block: Tensor, strides: tuple[int, ...], offset: int) -> None:
    elements = block._storage_as(copy.dtype)
    view = elements.as_strided(copy.shape, strides, offset)
    try:
        view.copy_(copy.detach())
    except errors.ShapeError:  # copy_ refuses a view that overlaps itself, as an expanded one does
        positions = _C.full((), offset, dtype=_types.int64, device=copy.device)
        for size, stride in zip(copy.shape, strides, strict=True):
            positions = positions[..., None] + _C.arange(size, device=copy.device) * stride
        elements[positions] = copy.detach()
    copy.data = view


class Place(NamedTuple):
    """Where a tensor lies in a storage that others show too. Pickles name this class."""

    storage: Storage
    strides: tuple[int, ...]
    offset: int

    def take(self, copy: Tensor) -> None:
        self.storage.add(copy, self.strides, self.offset)


# A pickler keeps what it has written alive, and writes one object only once.
being_pickled: weakref.WeakValueDictionary[Any, Storage] = weakref.WeakValueDictionary()


def place_of(tensor: Tensor, known: Any) -> Place | None:
    """None for a tensor that is alone in its storage. `known` maps to the storages met so far."""
    shared = tensor._shared_storage()
    if shared is None:
        return None
    address, size = shared
    # One pickler may write a tensor before and after a change, and those copies must stay apart.
    storage = known.setdefault((address, tensor._version), Storage(size, tensor.detach()))
    return Place(storage, tensor.stride(), tensor.storage_offset())
