"""The threads that keep a loader's batches ready."""

import copy
import functools
import pickle
import random
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from retape._C import Generator, _training
from retape.utils.data._cards import on_this_card


@dataclass
class WorkerInfo:
    """One of a loader's threads, and the dataset that it reads."""

    id: int
    num_workers: int
    dataset: Any
    _seed: int
    _was_seed_read: bool = False

    @property
    def seed(self) -> int:
        """It differs between threads and between epochs."""
        self._was_seed_read = True
        return self._seed


_own = threading.local()


def get_worker_info() -> WorkerInfo | None:
    """The loader's thread that calls it, or None on any other thread."""
    return getattr(_own, "info", None)


class Workers:
    """Batch n goes to thread n modulo their number, and each thread makes its batches in order."""

    def __init__(self, count: int) -> None:
        self._threads = [ThreadPoolExecutor(1, "retape-loader") for _ in range(count)]
        self._infos: list[WorkerInfo] = []
        self._states: dict[int, list[Any]] = {}  # of the global generators, for a thread's own use

    @property
    def used_seed(self) -> bool:
        """Whether the next epoch needs another."""
        return any(info._was_seed_read for info in self._infos)

    def start(self, dataset: Any, seed: int, init: Callable[[int], None] | None) -> None:
        """Runs `init` on each thread in turn.

        It is written for a process of its own. So it gets a shallow copy of the dataset if there
        are several threads, and the seeds that it gives to global generators hold for that thread.
        """
        count = len(self._threads)
        for number in range(count):
            own = copy.copy(dataset) if init and count > 1 else dataset
            info = WorkerInfo(number, count, own, (seed + number) % 2**63, init is not None)
            self._infos.append(info)
            if init:
                self._states[number] = before = _global_states()
            started = self.submit(number, functools.partial(_enter, info, init))
            if init:
                started.result()
                if pickle.dumps(self._states[number]) == pickle.dumps(before):
                    del self._states[number]

    def submit(self, number: int, work: Callable[[], Any]) -> Future[Any]:
        """A thread with states of its own borrows the global generators, so the caller waits."""
        thread = number % len(self._threads)
        if thread not in self._states:
            return self._threads[thread].submit(on_this_card(work))
        callers = _global_states()
        try:
            _set_global_states(self._states[thread])
            outcome = self._threads[thread].submit(on_this_card(work))
            outcome.exception()
            self._states[thread] = _global_states()
        finally:
            _set_global_states(callers)
        return outcome

    def stop(self) -> None:
        """Waits for the batches in work. The collector may run it on a thread, which cannot."""
        is_worker = threading.current_thread().name.startswith("retape-loader")
        for wait in (False, not is_worker):
            for thread in self._threads:
                thread.shutdown(wait=wait, cancel_futures=True)


def _enter(info: WorkerInfo, init: Callable[[int], None] | None) -> None:
    _own.info = info
    if init:
        _training.work_on_batch(Generator().manual_seed(info.seed), lambda: init(info.id))


def _global_states() -> list[Any]:
    """Those of `random`, and of NumPy if the program has imported it."""
    numpy = sys.modules.get("numpy")
    return [random.getstate(), numpy and numpy.random.get_state(legacy=False)]


def _set_global_states(states: list[Any]) -> None:
    random.setstate(states[0])
    if states[1]:
        sys.modules["numpy"].random.set_state(states[1])
