"""Batches of sequences of uneven length. A sequence has its steps along dim 0."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self

from retape import _C, _types
from retape._C import Tensor, _nn

__all__ = [
    "PackedSequence",
    "pack_padded_sequence",
    "pack_sequence",
    "pad_packed_sequence",
    "pad_sequence",
    "unpack_sequence",
    "unpad_sequence",
]


class _Fields(NamedTuple):
    data: Tensor
    batch_sizes: Tensor
    sorted_indices: Tensor | None
    unsorted_indices: Tensor | None


class PackedSequence(_Fields):
    """Sequences without padding, which RNN, GRU and LSTM take in the place of a tensor.

    `data` has the first step of all sequences, longest first, then the second, and so on.
    `batch_sizes` says how many sequences have each step, and stays on the CPU.
    """

    __slots__ = ()

    def __new__(
        cls,
        data: Any,
        batch_sizes: Tensor | None = None,
        sorted_indices: Tensor | None = None,
        unsorted_indices: Tensor | None = None,
    ) -> Self:
        if batch_sizes is None:
            if isinstance(data, Tensor):
                raise TypeError("PackedSequence: the data needs its batch_sizes")
            data, batch_sizes = data
        if unsorted_indices is None and sorted_indices is not None:
            unsorted_indices = sorted_indices.argsort()
        return super().__new__(cls, data, batch_sizes, sorted_indices, unsorted_indices)

    def _with(self, data: Tensor) -> Self:
        if data is self.data:
            return self
        orders = (None if order is None else order.to(data.device) for order in self[2:])
        return type(self)(data, self.batch_sizes, *orders)

    def to(self, *args: Any, **kwargs: Any) -> Self:
        """Converts the data as Tensor.to does. The indices follow it to its device."""
        return self._with(self.data.to(*args, **kwargs))

    def cuda(self, *args: Any, **kwargs: Any) -> Self:
        return self._with(self.data.cuda(*args, **kwargs))

    def cpu(self) -> Self:
        return self.to("cpu")

    def pin_memory(self) -> Self:
        orders = (None if order is None else order.pin_memory() for order in self[2:])
        return type(self)(self.data.pin_memory(), self.batch_sizes, *orders)

    def is_pinned(self) -> bool:
        return self.data.is_pinned()

    @property
    def is_cuda(self) -> bool:
        return self.data.is_cuda

    def double(self) -> Self:
        return self.to(_types.float64)

    def float(self) -> Self:
        return self.to(_types.float32)

    def half(self) -> Self:
        return self.to(_types.float16)

    def long(self) -> Self:
        return self.to(_types.int64)

    def int(self) -> Self:
        return self.to(_types.int32)

    def short(self) -> Self:
        return self.to(_types.int16)

    def char(self) -> Self:
        return self.to(_types.int8)

    def byte(self) -> Self:
        return self.to(_types.uint8)


def _lengths(lengths: Tensor | Sequence[int]) -> Tensor:
    return _C.as_tensor(lengths, dtype=_types.int64, device="cpu")


def pad_sequence(
    sequences: Iterable[Tensor],
    batch_first: bool = False,
    padding_value: float = 0.0,
    padding_side: str = "right",
) -> Tensor:
    """Pads the sequences to the longest and stacks them, in the dtype of the first."""
    return _nn.pad_sequence(list(sequences), batch_first, padding_value, padding_side)


def unpad_sequence(
    padded_sequences: Tensor, lengths: Tensor | Sequence[int], batch_first: bool = False
) -> list[Tensor]:
    """Copies of the sequences of a batch that is padded on the right."""
    return list(_nn.unpad_sequence(padded_sequences, _lengths(lengths), batch_first))


def pack_padded_sequence(
    input: Tensor,
    lengths: Tensor | Sequence[int],
    batch_first: bool = False,
    enforce_sorted: bool = True,
) -> PackedSequence:
    """Packs a batch that is padded on the right. With `enforce_sorted` the longest comes first."""
    fields = _nn.pack_padded_sequence(input, _lengths(lengths), batch_first, enforce_sorted)
    return PackedSequence(*fields)


def pad_packed_sequence(
    sequence: PackedSequence,
    batch_first: bool = False,
    padding_value: float = 0.0,
    total_length: int | None = None,
) -> tuple[Tensor, Tensor]:
    """The padded batch and its lengths, in the order in which the sequences were given."""
    padded, lengths = _nn.pad_packed_sequence(sequence, batch_first, padding_value, total_length)
    return padded, lengths


def pack_sequence(sequences: Iterable[Tensor], enforce_sorted: bool = True) -> PackedSequence:
    """Packs a list of sequences. With `enforce_sorted` the longest comes first."""
    return PackedSequence(*_nn.pack_sequence(list(sequences), enforce_sorted))


def unpack_sequence(packed_sequences: PackedSequence) -> list[Tensor]:
    """The sequences, in the order in which they were given."""
    return list(_nn.unpack_sequence(packed_sequences))
