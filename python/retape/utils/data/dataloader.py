"""Batches in a reproducible order."""

import functools
import threading
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Self

from retape import _dotted, errors
from retape._C import Generator, _training
from retape.utils.data.collate import default_collate, fetch


class DataLoader:
    """Each loop over it is the next epoch, unless a position has just been loaded.

    Any `num_workers` above 0 means one thread that keeps batches ready, with the same results. What
    the dataset, `collate_fn` and a sampler draw from retape's default generator depends only on the
    loader's seed, the epoch and the batch. `pin_memory` and `persistent_workers` are ignored.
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
        *,
        generator: Generator | None = None,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
    ) -> None:
        if not hasattr(type(dataset), "__getitem__"):
            raise TypeError(f"DataLoader: {type(dataset).__name__} has no samples by number")
        for name, value, least in [
            ("batch_size", batch_size, 1),
            ("num_workers", num_workers, 0),
            ("prefetch_factor", prefetch_factor, 1),
        ]:
            if value is not None and (not isinstance(value, int) or value < least):
                raise errors.ValueError(f"DataLoader: {name} must be at least {least}, got {value}")
        if shuffle and sampler is not None:
            raise errors.ValueError("DataLoader: a sampler decides the order, so it cannot shuffle")
        has_batching = batch_size != 1 or shuffle or sampler is not None or drop_last
        if batch_sampler is not None and has_batching:
            raise errors.ValueError(
                "DataLoader: a batch_sampler excludes batch_size, shuffle, sampler and drop_last"
            )
        self.dataset, self.sampler, self.batch_sampler = dataset, sampler, batch_sampler
        self.batch_size, self.shuffle, self.drop_last = batch_size, bool(shuffle), drop_last
        self.num_workers, self.prefetch_factor = num_workers, prefetch_factor or 2
        self.collate_fn = collate_fn or (default_collate if batch_size else lambda sample: sample)
        self._seed = _training.draw_loader_seed(generator)
        self.epoch = 0
        self.batches_done = 0
        self._has_begun = False

    def __len__(self) -> int:
        if self.batch_sampler is not None:
            return len(self.batch_sampler)  # type: ignore[arg-type]
        samples: Any = self.dataset if self.sampler is None else self.sampler
        whole, rest = divmod(len(samples), self.batch_size or 1)
        return whole + (rest > 0 and not self.drop_last)

    def __iter__(self) -> "_Pass":
        if self._has_begun:
            self.epoch, self.batches_done = self.epoch + 1, 0
        batches = _training.work_on_batch(self._seed, self.epoch, -1, self._plan)
        self._has_begun = True
        return _Pass(self, batches)

    def _plan(self) -> list[list[Any]]:
        if self.batch_sampler is not None:
            return [list(batch) for batch in self.batch_sampler]
        if self.shuffle:
            order = _training.shuffled_order(len(self.dataset), self._seed, self.epoch).tolist()
        else:
            order = list(range(len(self.dataset)) if self.sampler is None else self.sampler)
        size = self.batch_size or 1
        end = len(order) - (len(order) % size if self.drop_last else 0)
        return [order[first : first + size] for first in range(0, end, size)]

    def _make(self, indices: list[Any]) -> Any:
        if self.batch_size is None:
            return self.collate_fn(self.dataset[indices[0]])
        return fetch(self.dataset, indices, self.collate_fn)

    def _layout(self) -> dict[str, int]:
        return {
            "dataset_size": len(self.dataset),
            "batch_size": self.batch_size or 1,
            "shuffle": self.shuffle,
        }

    def state_dict(self) -> dict[str, Any]:
        """The seed and the position. Prefetched batches do not count."""
        return {
            "seed": self._seed,
            "epoch": self.epoch,
            "batch": self.batches_done,
        } | self._layout()

    def check_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Raises what load_state_dict would."""
        saved = _dotted.plain(state_dict)
        for name in self.state_dict():
            if not isinstance(saved.get(name), int) or (name != "seed" and saved[name] < 0):
                raise errors.ValueError(f'DataLoader: the saved state needs a count as "{name}"')
        for name, own in self._layout().items():
            if saved[name] != own:
                raise errors.ValueError(
                    f"DataLoader: its {name} is {own}, "
                    f"but the position was saved with {saved[name]}"
                )

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        self.check_state_dict(state_dict)
        saved = _dotted.plain(state_dict)
        self._seed, self.epoch, self.batches_done = saved["seed"], saved["epoch"], saved["batch"]
        self._has_begun = False


class _Pass:
    """One loop over an epoch. Dropping it waits for the batch in work and ends the thread."""

    def __init__(self, loader: DataLoader, batches: list[list[Any]]) -> None:
        self._loader, self._batches = loader, batches
        self._seed, self._epoch, self._next = loader._seed, loader.epoch, loader.batches_done
        self._has_ended = False
        self._ahead: deque[Future[Any]] = deque()
        self._worker = ThreadPoolExecutor(1, "retape-loader") if loader.num_workers else None
        self._prefetch()

    def _job(self, number: int) -> Callable[[], Any]:
        make = functools.partial(self._loader._make, self._batches[number])
        return functools.partial(_training.work_on_batch, self._seed, self._epoch, number, make)

    def _prefetch(self) -> None:
        if self._worker is None:
            return
        depth = self._loader.num_workers * self._loader.prefetch_factor
        last = min(self._next + depth + 1, len(self._batches))
        for number in range(self._next + len(self._ahead), last):
            self._ahead.append(self._worker.submit(self._job(number)))

    def __iter__(self) -> Self:
        return self

    def __len__(self) -> int:
        return len(self._batches)

    def __next__(self) -> Any:
        loader = self._loader
        if self._next >= len(self._batches):
            if not self._has_ended:
                loader.epoch, loader.batches_done, loader._has_begun = self._epoch + 1, 0, False
            self._has_ended = True
            raise StopIteration
        self._prefetch()
        self._next += 1
        try:
            batch = self._ahead.popleft().result() if self._ahead else self._job(self._next - 1)()
        except StopIteration as stop:
            raise RuntimeError("DataLoader: the dataset raised StopIteration") from stop
        loader.epoch, loader.batches_done, loader._has_begun = self._epoch, self._next, True
        return batch

    def __del__(self) -> None:
        # A loop can take every batch and still not ask for the end, as the second in a zip does.
        loader = self._loader
        is_at_end = loader.epoch == self._epoch and loader.batches_done >= len(self._batches)
        if loader._has_begun and is_at_end:
            loader.epoch, loader.batches_done, loader._has_begun = self._epoch + 1, 0, False
        if self._worker is not None:
            # The collector may run this on the worker, which cannot wait for itself.
            is_worker = threading.current_thread().name.startswith("retape-loader")
            self._worker.shutdown(wait=not is_worker, cancel_futures=True)
