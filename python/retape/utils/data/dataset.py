"""Samples by number."""

import bisect
import functools
import itertools
import math
import operator
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Generic, TypeVar

from retape import _types, errors
from retape._C import Generator, Tensor, _training, as_tensor

_Sample = TypeVar("_Sample", covariant=True)


class Dataset(Generic[_Sample]):
    """Override `__getitem__` and `__len__`. A loader takes any object that has those."""

    def __getitem__(self, index: Any) -> _Sample:
        raise NotImplementedError(f"{type(self).__name__} must override __getitem__")

    def __add__(self, other: "Dataset[_Sample]") -> "Dataset[_Sample]":
        return ConcatDataset([self, other])


class IterableDataset(Dataset[_Sample]):
    """Samples that come one after another and have no numbers. Override `__iter__`."""

    def __iter__(self) -> Iterator[_Sample]:
        raise NotImplementedError(f"{type(self).__name__} must override __iter__")

    def __add__(self, other: Dataset[_Sample]) -> Dataset[_Sample]:
        return ChainDataset([self, other])


class ChainDataset(IterableDataset[Any]):
    """The samples of several streams, one after another."""

    def __init__(self, datasets: Iterable[Any]) -> None:
        self.datasets = list(datasets)
        if not all(isinstance(part, IterableDataset) for part in self.datasets):
            raise TypeError("ChainDataset: it joins IterableDatasets; use ConcatDataset for others")

    def __iter__(self) -> Iterator[Any]:
        return itertools.chain.from_iterable(self.datasets)

    def __len__(self) -> int:
        return sum(map(len, self.datasets))


class ConcatDataset(Dataset[_Sample]):
    """The samples of several datasets, one after another."""

    def __init__(self, datasets: Iterable[Any]) -> None:
        self.datasets = list(datasets)
        if not self.datasets:
            raise errors.ValueError("ConcatDataset: there are no datasets")
        if any(isinstance(part, IterableDataset) for part in self.datasets):
            raise TypeError("ConcatDataset: a stream has no samples by number; use ChainDataset")
        self.cumulative_sizes = list(itertools.accumulate(map(len, self.datasets)))

    def __getitem__(self, index: Any) -> _Sample:
        number, size = operator.index(index), len(self)
        if not -size <= number < size:
            raise errors.IndexError(
                f"ConcatDataset: index {number} is out of range for {size} samples"
            )
        number %= size
        part = bisect.bisect_right(self.cumulative_sizes, number)
        first = self.cumulative_sizes[part - 1] if part else 0
        sample: _Sample = self.datasets[part][number - first]
        return sample

    def __len__(self) -> int:
        return self.cumulative_sizes[-1]


class TensorDataset(Dataset[tuple[Tensor, ...]]):
    """The rows of tensors that agree in their first dim."""

    def __init__(self, *tensors: Tensor) -> None:
        if len({tensor.size(0) for tensor in tensors}) != 1:
            shapes = [tuple(tensor.shape) for tensor in tensors]
            raise errors.ShapeError(
                f"TensorDataset: the tensors need a first dim of one size, got {shapes}"
            )
        self.tensors = tensors

    def __getitem__(self, index: Any) -> tuple[Tensor, ...]:
        return tuple(tensor[index] for tensor in self.tensors)

    def __len__(self) -> int:
        return self.tensors[0].size(0)


class Subset(Dataset[_Sample]):
    """Some samples of another dataset."""

    # The indices from random_split. A list would take five times the memory, so `indices` is made
    # from these on demand.
    _dealt: Tensor | None = None

    def __init__(self, dataset: Dataset[_Sample], indices: Sequence[int]) -> None:
        self.dataset, self.indices = dataset, indices

    @functools.cached_property
    def indices(self) -> Sequence[int]:
        """The samples' numbers in `dataset`."""
        if self._dealt is None:
            raise AttributeError(f"{type(self).__name__} has no indices yet")
        return list(self._dealt.tolist())

    def __getitem__(self, index: Any) -> _Sample:
        if isinstance(index, list):
            return self.dataset[self._outer(index)]
        table = self._table()
        is_dealt = table is self._dealt
        return self.dataset[table[index].tolist() if is_dealt else table[index]]

    def __len__(self) -> int:
        return len(self._table())

    def _table(self) -> Any:
        return self.indices if self._dealt is None or "indices" in vars(self) else self._dealt

    def _outer(self, indices: list[Any]) -> list[Any]:
        table = self._table()
        if isinstance(table, Tensor) and table is self._dealt:
            return list(table[as_tensor([int(i) for i in indices], _types.int64, "cpu")].tolist())
        return [table[i] for i in indices]


def digest_of(indices: Any, digest: int = 0) -> int:
    """Extends a digest by more indices. Keys that are not numbers leave it as it is."""
    for first in range(0, len(indices), 1 << 16):
        piece = indices[first : first + (1 << 16)]
        try:
            numbers = as_tensor(piece if isinstance(piece, Tensor) else list(piece), device="cpu")
        except (TypeError, ValueError, OverflowError, RuntimeError):
            continue
        digest = _training.digest_indices(digest, numbers)
    return digest


def subset_digest(dataset: Any, digest: int = 0) -> int:
    """Tells subsets of one size apart. It is 0 for a whole dataset."""
    while isinstance(dataset, Subset):
        digest, dataset = digest_of(dataset._table(), digest), dataset.dataset
    for part in dataset.datasets if isinstance(dataset, ConcatDataset) else ():
        digest = subset_digest(part, digest)
    return digest


def random_split(
    dataset: Any, lengths: Sequence[float], generator: Generator | None = None
) -> list[Subset[Any]]:
    """The lengths add up to the dataset's, or are fractions that add up to one.

    Without a generator or a manual_seed it deals in one fixed way, so that a resumed run gets the
    same subsets.
    """
    size = len(dataset)
    counts = [int(length) for length in lengths]
    if math.isclose(sum(lengths), 1):
        counts = [math.floor(size * fraction) for fraction in lengths]
        for i in range(size - sum(counts)):
            counts[i % len(counts)] += 1
    if sum(counts) != size or min(lengths, default=0) < 0:
        raise errors.ValueError(
            f"random_split: the lengths must be at least 0 and add up to the dataset's {size}, "
            f"or to 1, got {list(lengths)}"
        )
    order = _training.split_order(size, generator)
    parts: list[Subset[Any]] = []
    for first, last in itertools.pairwise(itertools.accumulate(counts, initial=0)):
        part = Subset.__new__(Subset)
        part.dataset, part._dealt = dataset, order[first:last]
        parts.append(part)
    return parts
