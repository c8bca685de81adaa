"""The order in which a loader takes samples."""

import itertools
from collections.abc import Iterable, Iterator, Sequence, Sized
from typing import Any, Generic, TypeVar

from retape import _types
from retape._C import Generator, Tensor, _samplers, _training, as_tensor

_Index = TypeVar("_Index", covariant=True)


def numbers_in(order: Tensor) -> Iterator[int]:
    """A piece at a time. As Python's integers, the whole would take five times the memory."""
    pieces = (order[first : first + 4096].tolist() for first in range(0, len(order), 4096))
    return itertools.chain.from_iterable(pieces)


def batches_of(items: Iterable[Any], size: int, drop_last: bool) -> Iterator[list[Any]]:
    """Reads no further than the batch that is asked for."""
    remaining = iter(items)
    while batch := list(itertools.islice(remaining, size)):
        if len(batch) == size or not drop_last:
            yield batch


class Sampler(Generic[_Index]):
    """Override `__iter__`, and `__len__` if it is known. A loader takes any iterable."""

    def __init__(self, data_source: Sized | None = None) -> None:
        """The argument is what older subclasses pass on. The base keeps nothing."""

    def __iter__(self) -> Iterator[_Index]:
        raise NotImplementedError(f"{type(self).__name__} must override __iter__")


class SequentialSampler(Sampler[int]):
    """The samples as they are numbered."""

    def __init__(self, data_source: Sized) -> None:
        self.data_source = data_source

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))

    def __len__(self) -> int:
        return len(self.data_source)


class RandomSampler(Sampler[int]):
    """Without replacement, an epoch longer than the dataset is several random orders."""

    def __init__(
        self,
        data_source: Sized,
        replacement: bool = False,
        num_samples: int | None = None,
        generator: Generator | None = None,
    ) -> None:
        self.data_source, self.replacement, self.generator = data_source, replacement, generator
        self._num_samples = num_samples

    @property
    def num_samples(self) -> int:
        """Of an epoch."""
        return len(self.data_source) if self._num_samples is None else self._num_samples

    def __iter__(self) -> Iterator[int]:
        count = len(self.data_source)
        yield from numbers_in(
            _samplers.random(count, self.replacement, self.num_samples, self.generator)
        )

    def __len__(self) -> int:
        return self.num_samples


class SubsetRandomSampler(Sampler[int]):
    """The given numbers in random order."""

    def __init__(self, indices: Sequence[int], generator: Generator | None = None) -> None:
        self.indices, self.generator = indices, generator

    def __iter__(self) -> Iterator[int]:
        for position in numbers_in(_training.random_order(len(self), self.generator)):
            yield self.indices[position]

    def __len__(self) -> int:
        return len(self.indices)


class WeightedRandomSampler(Sampler[int]):
    """Takes sample i with a probability in proportion to `weights[i]`."""

    def __init__(
        self,
        weights: Sequence[float] | Tensor,
        num_samples: int,
        replacement: bool = True,
        generator: Generator | None = None,
    ) -> None:
        self.weights = as_tensor(weights, dtype=_types.float64)
        self.num_samples, self.replacement, self.generator = num_samples, replacement, generator

    def __iter__(self) -> Iterator[int]:
        yield from numbers_in(
            _samplers.weighted(self.weights, self.replacement, self.num_samples, self.generator)
        )

    def __len__(self) -> int:
        return self.num_samples


class BatchSampler(Sampler[list[int]]):
    """Cuts what a sampler gives into lists."""

    def __init__(self, sampler: Iterable[int], batch_size: int, drop_last: bool) -> None:
        _training.batch_count(0, batch_size, drop_last)  # checks them
        self.sampler, self.batch_size, self.drop_last = sampler, batch_size, drop_last

    def __iter__(self) -> Iterator[list[int]]:
        return batches_of(self.sampler, self.batch_size, self.drop_last)

    def __len__(self) -> int:
        count = len(self.sampler)  # type: ignore[arg-type]
        return _training.batch_count(count, self.batch_size, self.drop_last)
