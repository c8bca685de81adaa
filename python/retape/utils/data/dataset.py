"""Samples by number."""

import itertools
import math
from collections.abc import Sequence
from typing import Any, Generic, TypeVar

from retape import errors
from retape._C import Generator, Tensor, randperm

_Sample = TypeVar("_Sample", covariant=True)


class Dataset(Generic[_Sample]):
    """Override `__getitem__` and `__len__`. A loader takes any object that has those."""

    def __getitem__(self, index: Any) -> _Sample:
        raise NotImplementedError(f"{type(self).__name__} must override __getitem__")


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
    def __init__(self, dataset: Dataset[_Sample], indices: Sequence[int]) -> None:
        self.dataset, self.indices = dataset, indices

    def __getitem__(self, index: Any) -> _Sample:
        if isinstance(index, list):
            return self.dataset[[self.indices[i] for i in index]]
        return self.dataset[self.indices[index]]

    def __len__(self) -> int:
        return len(self.indices)


def random_split(
    dataset: Any, lengths: Sequence[float], generator: Generator | None = None
) -> list[Subset[Any]]:
    """The lengths add up to the dataset's, or are fractions that add up to one."""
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
    order = randperm(size, generator=generator).tolist()
    ends = itertools.accumulate(counts, initial=0)
    return [Subset(dataset, order[first:last]) for first, last in itertools.pairwise(ends)]
