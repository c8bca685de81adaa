"""What a compiled function has done so far."""

from dataclasses import dataclass, field

from retape._C import _compile


@dataclass(frozen=True)
class CompiledProgram:
    """One program of a compiled function. It prints as a list of its kernels."""

    is_backward: bool  # it computes the gradients of results that require grad
    recorded_kernels: int  # how many the function ran
    kernels: int  # how many a replay runs
    arena_bytes: int  # the memory of all its intermediate values
    replays: int
    _program: object = field(repr=False, compare=False)

    def __str__(self) -> str:
        return _compile.listing(self._program)


@dataclass(frozen=True)
class EagerCalls:
    """Why some calls were not replayed, and how many."""

    reason: str
    calls: int


@dataclass(frozen=True)
class CompileReport:
    """Every call is in one of the three counts."""

    replayed_calls: int
    recorded_calls: int  # these ran the function, to record it or to check a recording
    eager_calls: int  # these ran the function for one of the `reasons`
    programs: list[CompiledProgram]
    reasons: list[EagerCalls]
    _text: str = field(repr=False, compare=False)

    def __str__(self) -> str:
        return self._text


def report_of(programs: object) -> CompileReport:
    replayed, recorded, eager, listed, reasons, text = _compile.report(programs)
    return CompileReport(
        replayed,
        recorded,
        eager,
        [CompiledProgram(*program) for program in listed],
        [EagerCalls(*reason) for reason in reasons],
        text,
    )
