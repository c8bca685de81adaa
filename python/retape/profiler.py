"""Where the time goes, by op."""

import contextlib
import os
from collections.abc import Iterator
from typing import NamedTuple, Self

from retape import errors
from retape._C import _files, _scopes


class Row(NamedTuple):
    """One op's calls, in seconds. An op's time includes the ops that it is built from."""

    op: str
    forward_calls: int
    forward_time: float
    backward_calls: int
    backward_time: float
    fallbacks: int  # how often a transform had no rule for the op, and ran it in a loop


class Rows(list[Row]):
    """The slowest op first."""

    def __init__(self, rows: list[Row], tables: list[str]) -> None:
        super().__init__(rows)
        self._tables = tables

    def table(self, row_limit: int = 20) -> str:
        """All the rows, if `row_limit` is negative."""
        return self._tables[len(self) if row_limit < 0 else min(row_limit, len(self))]


class profile:
    """Times every op on this thread, forward and backward, inside a `with`."""

    def __init__(self, *, synchronize: bool = True, max_events: int = 1_000_000) -> None:
        self._settings = synchronize, max_events
        self._results: tuple[Rows, str] | None = None

    def __enter__(self) -> Self:
        _scopes.enter_profiler(*self._settings)
        return self

    def __exit__(self, *exception: object) -> None:
        rows, tables, trace = _scopes.leave_profiler()
        self._results = Rows([Row(*row) for row in rows], tables), trace

    def _finished(self) -> tuple[Rows, str]:
        if self._results is None:
            raise errors.ValueError("profile: its results are ready after the `with`")
        return self._results

    def key_averages(self) -> Rows:
        return self._finished()[0]

    def export_chrome_trace(self, path: str | os.PathLike[str]) -> None:
        """As JSON for chrome://tracing or Perfetto. An old file stays until the new is whole."""
        _files.write_file(os.fsencode(path), self._finished()[1].encode())


@contextlib.contextmanager
def record_function(name: str) -> Iterator[None]:
    """Names a stretch of the trace."""
    _scopes.enter_section(name)
    try:
        yield
    finally:
        _scopes.leave_section()
