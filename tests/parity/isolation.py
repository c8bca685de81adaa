"""Runs jobs in child processes, so that a crash or a hang loses one job and not the run."""

import mmap
import multiprocessing
import signal
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from typing import Any

Note = Callable[[str], None]

_SECONDS_BETWEEN_NOTES = 120
_NOTE_BYTES = 256


@dataclass(frozen=True)
class Crash:
    cause: str
    last_note: str


def _serve(work: Callable[[Any, Note], Any], jobs: list[Any], pipe: Any, board: mmap.mmap) -> None:
    def note(text: str) -> None:
        board[:] = text.encode()[:_NOTE_BYTES].ljust(_NOTE_BYTES)
        signal.alarm(_SECONDS_BETWEEN_NOTES)

    for job in jobs:
        note("")
        pipe.send(work(job, note))


class _Child:
    def __init__(self, work: Callable[[Any, Note], Any], jobs: list[Any]) -> None:
        # Forking spares each child the seconds that importing op_db takes.
        context = multiprocessing.get_context("fork")
        self.jobs = deque(jobs)
        self.board = mmap.mmap(-1, _NOTE_BYTES)
        self.pipe, sender = context.Pipe(duplex=False)
        self.process = context.Process(
            target=_serve, args=(work, jobs, sender, self.board), daemon=True
        )
        self.process.start()
        sender.close()

    def next_result(self) -> Any:
        try:
            return self.pipe.recv()
        except EOFError:
            self.process.join()
        status = self.process.exitcode or 0
        cause = signal.Signals(-status).name if status < 0 else f"exit status {status}"
        if status == -signal.SIGALRM:
            cause = f"no answer in {_SECONDS_BETWEEN_NOTES} s"
        return Crash(cause, self.board[:].decode(errors="replace").strip())


def run_isolated(
    work: Callable[[Any, Note], Any], batches: list[list[Any]], processes: int
) -> Iterator[tuple[Any, Any]]:
    """Yields each job with its result or its Crash. A batch shares a process while that lives."""
    waiting = deque(batch for batch in batches if batch)
    running: list[_Child] = []
    while waiting or running:
        while waiting and len(running) < processes:
            running.append(_Child(work, waiting.popleft()))
        pipes: list[Connection] = [child.pipe for child in running]
        ready = wait(pipes)
        for child in [child for child in running if child.pipe in ready]:
            job, result = child.jobs.popleft(), child.next_result()
            yield job, result
            if child.jobs and not isinstance(result, Crash):
                continue
            child.process.join()
            running.remove(child)
            if child.jobs:
                waiting.appendleft(list(child.jobs))
