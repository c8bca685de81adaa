"""One loop over a loader's epoch."""

import functools
import itertools
import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, Self

from retape import errors
from retape._C import Generator, _training
from retape.utils.data._cards import hand_to_current_stream
from retape.utils.data._stream import END, Stream
from retape.utils.data._workers import Workers, get_worker_info
from retape.utils.data.dataset import IterableDataset, digest_of

if TYPE_CHECKING:
    from retape.utils.data.dataloader import DataLoader


class Position(NamedTuple):
    """The fields of C++'s LoaderPosition, as a tuple so that a loader can be copied and pickled."""

    seed: int = 0
    epoch: int = 0
    batch: int = 0
    loops: int = 0
    has_seed: bool = False
    keeps_seed: bool = False
    first_batch: int = 0
    backward_passes: int = 0
    has_begun: bool = False
    was_loaded: bool = False
    took_only_batch: bool = False
    owns_seed: bool = False


@dataclass
class _Job:
    """A batch whose samples have been chosen."""

    number: int
    indices: list[Any]
    digest: int  # of the indices that a sampler has given so far, including these
    used_generator: bool  # whether choosing them took random numbers
    outcome: Future[tuple[Any, bool]] | None = None


class Loop:
    """It begins when it is asked for a batch. Dropping it waits for the batch in work."""

    def __init__(self, loader: "DataLoader") -> None:
        self._loader = loader
        self._position: Position | None = None
        self._jobs: deque[_Job] = deque()
        self._workers: Workers | None = None
        self._stream: Stream | None = None
        self._process = os.getpid()
        self._lists: Iterator[list[Any]] = iter(())
        self._failures: list[Exception] = []
        self._has_failed = False
        self._lists_read = self._digest = self._lookahead = 0

    def __iter__(self) -> Self:
        return self

    def __len__(self) -> int:
        return len(self._loader)

    def __next__(self) -> Any:
        loader, position = self._loader, self._position or self._begin()
        self._forget_parents_worker()
        self._plan(position, 1 + self._lookahead)
        if not self._jobs:
            if self._failures:
                raise self._failures.pop()
            self._end(position)

        job = self._jobs.popleft()
        try:
            batch, used_generator = (
                job.outcome.result(loader.timeout or None)
                if job.outcome
                else self._work(position, job)()
            )
        except StopIteration as stop:
            raise RuntimeError("DataLoader: the dataset raised StopIteration") from stop
        if batch is END:
            self._lists = iter(())
            self._jobs.clear()
            self._end(position)
        if job.outcome:
            hand_to_current_stream(batch)
        used_seed = self._workers is not None and self._workers.used_seed
        used_generator = used_generator or job.used_generator or used_seed
        position = _training.deliver(position, job.number, used_generator, loader.generator)
        loader._position = self._position = position
        loader._sampled = (position.batch, job.digest)
        return batch

    def _end(self, position: Position) -> NoReturn:
        if position.has_begun:
            self._loader._position = self._position = _training.end_epoch(position)
        raise StopIteration

    def __del__(self) -> None:
        position = self._loader._position
        if position is self._position and position.has_begun and self._is_at_end(position):
            self._loader._position = _training.leave_at_end(position)
        if self._workers is not None and self._process == os.getpid():
            self._workers.stop()

    def _is_at_end(self, position: Position) -> bool:
        if self._stream is not None:
            return False
        if self._lookahead:
            return position.batch >= self._lists_read and not self._has_failed
        return position.batch >= self._length

    def _begin(self) -> Position:
        loader = self._loader
        # A stream may shuffle itself by the seed, without drawing from a generator.
        shuffles = loader.shuffle or isinstance(loader.dataset, IterableDataset)
        start: Position = _training.begin_loop(loader._position, loader.generator, shuffles)
        self._order_generator = _generator_for(start, -1)
        self._lists_read = self._digest = 0
        self._process = os.getpid()
        if isinstance(loader.dataset, IterableDataset):
            self._stream = Stream(loader, functools.partial(_generator_for, start))
            self._lists, self._lists_read = itertools.repeat([]), start.batch
        else:
            self._lists = loader._index_lists()
            self._skip(start.batch)
            try:
                self._length = len(loader)
            except (TypeError, OverflowError, NotImplementedError):
                # Without a length, only reading one batch ahead tells which batch is the last.
                self._lookahead = 1
        if loader.num_workers or loader.prefetch_threads > 1:
            self._workers = Workers(loader.prefetch_threads)
            seed = _training.seed_of(start, -(2**63))
            self._workers.start(loader.dataset, seed, loader.worker_init_fn)
            ahead = max(loader.num_workers, loader.prefetch_threads)
            self._lookahead = ahead * loader.prefetch_factor
        loader._position = self._position = start
        return start

    def _skip(self, count: int) -> None:
        """Reads past the batches before a loaded position, which a sampler must give as before."""
        while self._lists_read < count and self._read():
            pass
        saved_count, saved_digest = self._loader._sampled
        if count and count == saved_count and self._digest != saved_digest and self._read():
            raise errors.ValueError(
                "DataLoader: the sampler gives another order than it did before the position was "
                "saved, so some samples would come twice and others never; let it draw from "
                "retape's default generator, or set batches_done to 0 to begin the epoch again"
            )

    def _read(self) -> _Job | None:
        read = functools.partial(next, self._lists, None)
        indices, used_generator = _training.work_on_batch(self._order_generator, read)
        if indices is None:
            return None
        if self._loader.sampler is not None or self._loader.batch_sampler is not None:
            self._digest = digest_of(indices, self._digest)
        self._lists_read += 1
        return _Job(self._lists_read - 1, indices, self._digest, used_generator)

    def _plan(self, position: Position, count: int) -> None:
        try:
            while len(self._jobs) < count and (job := self._read()):
                if self._workers is not None:
                    job.outcome = self._workers.submit(job.number, self._work(position, job))
                self._jobs.append(job)
        except Exception as error:  # raised once the batches before it are out
            self._failures.append(error)
            self._has_failed = True

    def _work(self, position: Position, job: _Job) -> Callable[[], tuple[Any, bool]]:
        """It does not hold the loop, which can therefore be dropped while a thread works."""
        if self._stream is not None:
            return functools.partial(self._stream.make, job.number)
        make = functools.partial(_make, self._loader, job.indices, self._workers is not None)
        return functools.partial(
            _training.work_on_batch, _generator_for(position, job.number), make
        )

    def _forget_parents_worker(self) -> None:
        """A forked child has not got the threads, and makes the rest of the epoch itself."""
        if self._workers is not None and self._process != os.getpid():
            if self._stream is not None:
                raise errors.ValueError(
                    "DataLoader: a forked child cannot go on with a prefetched stream"
                )
            self._workers = None
            for job in self._jobs:
                job.outcome = None


def _generator_for(position: Position, number: int) -> Generator:
    return Generator().manual_seed(_training.seed_of(position, number))


def _make(loader: "DataLoader", indices: list[Any], is_on_worker: bool) -> Any:
    worker = get_worker_info() if is_on_worker else None
    return loader._batch_of(worker.dataset if worker else loader.dataset, indices)
