"""The batches of an IterableDataset."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from retape._C import Generator, _training
from retape.utils.data.sampler import batches_of

if TYPE_CHECKING:
    from retape.utils.data.dataloader import DataLoader

END = object()  # stands in for each batch after the last


class Stream:
    """One epoch, whose batches are asked for in order on one thread."""

    def __init__(self, loader: "DataLoader", generator_for: Callable[[int], Generator]) -> None:
        self._loader, self._generator_for = loader, generator_for
        self._lists = batches_of(loader.dataset, loader.batch_size or 1, loader.drop_last)
        self._read = 0

    def make(self, number: int) -> tuple[Any, bool]:
        """A batch, and whether it took random numbers. A resumed loop reads past earlier ones."""
        samples, used_generator = self._next()
        while samples is not END and self._read <= number:
            samples, used_generator = self._next()
        if samples is END:
            return END, used_generator
        collate = functools.partial(self._loader._collated, samples)
        batch, collate_used_it = _training.work_on_batch(self._generator_for(number), collate)
        return batch, used_generator or collate_used_it

    def _next(self) -> tuple[Any, bool]:
        self._read += 1
        read = functools.partial(next, self._lists, END)
        return _training.work_on_batch(self._generator_for(-self._read), read)
