"""Batches in a reproducible order."""

import struct
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from retape import _dotted, _types, cuda, errors
from retape._C import Generator, _training, tensor
from retape.utils.data._cards import pinned
from retape.utils.data._loop import Loop, Position
from retape.utils.data.collate import default_collate, fetch
from retape.utils.data.dataset import IterableDataset, subset_digest
from retape.utils.data.sampler import batches_of, numbers_in

# The saved entries that only Python has. Each is 64 bits, as a signed integer.
_PYTHON_ENTRIES = ("sampled", "generator_seed", "generator_offset")


class DataLoader:
    """Each loop over it is the next epoch, unless a position has just been loaded.

    An epoch takes its seed from `generator`, or else the default one, as it starts. What the
    dataset, `collate_fn` and a sampler draw from retape's default generator depends only on that
    seed and the batch. Any `num_workers` above 0 means one thread that keeps batches ready, with
    the same results; `prefetch_threads` asks for several, which share the dataset. `pin_memory`
    does nothing without a card, and `persistent_workers` is ignored.
    """

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Iterable[Any] | None = None,
        batch_sampler: Iterable[Iterable[Any]] | None = None,
        num_workers: int = 0,
        collate_fn: Callable[[Any], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: Callable[[int], None] | None = None,
        *,
        generator: Generator | None = None,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
        prefetch_threads: int = 1,
    ) -> None:
        if not hasattr(type(dataset), "__getitem__"):
            raise TypeError(f"DataLoader: {type(dataset).__name__} has no samples by number")
        for name, value, least in [
            ("batch_size", batch_size, 1),
            ("num_workers", num_workers, 0),
            ("prefetch_factor", prefetch_factor, 1),
            ("prefetch_threads", prefetch_threads, 1),
        ]:
            if value is not None and (not isinstance(value, int) or value < least):
                raise errors.ValueError(f"DataLoader: {name} must be at least {least}, got {value}")
        if not timeout >= 0:
            raise errors.ValueError(f"DataLoader: timeout must be at least 0, got {timeout}")
        if shuffle and sampler is not None:
            raise errors.ValueError("DataLoader: a sampler decides the order, so it cannot shuffle")
        has_batching = batch_size != 1 or shuffle or sampler is not None or drop_last
        if batch_sampler is not None and has_batching:
            raise errors.ValueError(
                "DataLoader: a batch_sampler excludes batch_size, shuffle, sampler and drop_last"
            )
        has_order = shuffle or sampler is not None or batch_sampler is not None
        if isinstance(dataset, IterableDataset) and (has_order or prefetch_threads > 1):
            raise errors.ValueError(
                "DataLoader: one thread reads a stream in its own order, so it takes no shuffle, "
                "sampler or prefetch_threads"
            )
        self.dataset, self.sampler, self.batch_sampler = dataset, sampler, batch_sampler
        self.batch_size, self.shuffle, self.drop_last = batch_size, bool(shuffle), drop_last
        self.num_workers, self.prefetch_factor = num_workers, prefetch_factor or 2
        self.collate_fn = collate_fn or (default_collate if batch_size else lambda sample: sample)
        self.generator, self.pin_memory = generator, pin_memory
        self.worker_init_fn, self.prefetch_threads = worker_init_fn, prefetch_threads
        self.timeout = timeout
        self._position = Position()
        self._sampled = (0, 0)  # a count of batches, and the digest of a sampler's indices in them

    @property
    def epoch(self) -> int:
        """From 0. A loop that is left after its first batch does not count."""
        return self._position.epoch

    @epoch.setter
    def epoch(self, epoch: int) -> None:
        self._position = self._position._replace(epoch=epoch)

    @property
    def batches_done(self) -> int:
        """How many of this epoch's batches have been handed out."""
        return self._position.batch

    @batches_done.setter
    def batches_done(self, count: int) -> None:
        self._position = self._position._replace(batch=count)

    def __len__(self) -> int:
        if self.batch_sampler is not None:
            return len(self.batch_sampler)  # type: ignore[arg-type]
        samples: Any = self.dataset if self.sampler is None else self.sampler
        return _training.batch_count(len(samples), self.batch_size or 1, bool(self.drop_last))

    def __iter__(self) -> Loop:
        return Loop(self)

    def _index_lists(self) -> Iterator[list[Any]]:
        """The samples of each batch. A sampler is read no further than is asked for."""
        if self.batch_sampler is not None:
            yield from map(list, self.batch_sampler)
            return
        indices = self._order() if self.sampler is None else self.sampler
        yield from batches_of(indices, self.batch_size or 1, self.drop_last)

    def _order(self) -> Iterable[int]:
        if not self.shuffle:
            return range(len(self.dataset))
        return numbers_in(_training.random_order(len(self.dataset), None))

    def _batch_of(self, dataset: Any, indices: list[Any]) -> Any:
        if self.batch_size is None:
            return self._collated([dataset[indices[0]]])
        return self._pinned(fetch(dataset, indices, self.collate_fn))

    def _collated(self, samples: list[Any]) -> Any:
        return self._pinned(self.collate_fn(samples[0] if self.batch_size is None else samples))

    def _pinned(self, batch: Any) -> Any:
        return pinned(batch) if self.pin_memory and cuda.is_available() else batch

    def _layout(self) -> tuple[int, int, bool, int]:
        """The fields of C++'s LoaderLayout."""
        dataset = self.dataset
        size = 0 if isinstance(dataset, IterableDataset) else len(dataset)
        return size, self.batch_size or 1, bool(self.shuffle), subset_digest(dataset)

    def state_dict(self) -> dict[str, Any]:
        """The position, and the state of its own generator. Prefetched batches do not count."""
        state = _training.position_state(self._position, *self._layout())
        if self._sampled[1] and self._sampled[0] == state["batch"]:
            state["sampled"] = self._sampled[1]
        if self.generator is not None:
            numbers = struct.unpack("2q", bytes(self.generator.get_state().tolist()))
            state["generator_seed"], state["generator_offset"] = numbers
        return state

    def check_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Raises what load_state_dict would."""
        self._position_in(_dotted.plain(state_dict))

    def _position_in(self, saved: dict[str, Any]) -> Position:
        position: Position = _training.loaded_position(self._position, saved, *self._layout())
        for name in saved.keys() & _PYTHON_ENTRIES:
            if not isinstance(saved[name], int) or not -(2**63) <= saved[name] < 2**63:
                raise errors.ValueError(f'DataLoader: "{name}" must be a 64-bit integer')
        return position

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        saved = _dotted.plain(state_dict)
        self._position = self._position_in(saved)
        self._sampled = (saved["batch"], saved["sampled"]) if "sampled" in saved else (0, 0)
        if {"generator_seed", "generator_offset"} <= saved.keys():
            packed = struct.pack("2q", saved["generator_seed"], saved["generator_offset"])
            state = tensor(list(packed), dtype=_types.uint8, device="cpu")
            self.generator = (self.generator or Generator()).set_state(state)
