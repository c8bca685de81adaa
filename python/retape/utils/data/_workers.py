"""The threads that keep a loader's batches ready."""

import copy
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from retape._C import Generator, _training
from retape._other_generators import OtherGenerators
from retape.utils.data._cards import on_this_card


@dataclass(frozen=True)
class WorkerInfo:
    """One of a loader's threads, and the dataset that it reads."""

    id: int
    num_workers: int
    seed: int
    dataset: Any


_own = threading.local()


def get_worker_info() -> WorkerInfo | None:
    """The loader's thread that calls it, or None on any other thread."""
    return getattr(_own, "info", None)


class Workers:
    """Batch n goes to thread n modulo their number, and each thread makes its batches in order."""

    def __init__(self, count: int) -> None:
        self._threads = [ThreadPoolExecutor(1, "retape-loader") for _ in range(count)]

    def start(self, dataset: Any, seed: int, init: Callable[[int], None] | None) -> None:
        """Runs `init` on each thread in turn.

        It is written for a process of its own, so it gets a shallow copy of the dataset if there
        are several threads, and the seeds that it gives to global generators do not last.
        """
        count = len(self._threads)
        for number in range(count):
            own = copy.copy(dataset) if init and count > 1 else dataset
            info = WorkerInfo(number, count, (seed + number) % 2**63, own)
            started = self.submit(number, lambda info=info: _enter(info, init))  # type: ignore[misc]
            if init:
                started.result()

    def submit(self, number: int, work: Callable[[], Any]) -> Future[Any]:
        return self._threads[number % len(self._threads)].submit(on_this_card(work))

    def stop(self) -> None:
        """Waits for the batches in work. The collector may run it on a thread, which cannot."""
        is_worker = threading.current_thread().name.startswith("retape-loader")
        for wait in (False, not is_worker):
            for thread in self._threads:
                thread.shutdown(wait=wait, cancel_futures=True)


def _enter(info: WorkerInfo, init: Callable[[int], None] | None) -> None:
    _own.info = info
    if init:
        with OtherGenerators().kept():
            _training.work_on_batch(Generator().manual_seed(info.seed), lambda: init(info.id))
