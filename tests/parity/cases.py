"""Runs a file of cases.

A case is a function `case_NAME(library)` that returns numbers, or lists and tuples of them. It
must return what it returns for PyTorch, or raise if its name ends in `_raises`.
"""

import cmath
import runpy
from collections.abc import Callable
from enum import Enum
from pathlib import Path
from typing import Any

import torch

from .errors import describe_error, is_missing_name
from .isolation import Crash, Note, run_isolated

_RTOL, _ATOL = 1e-5, 1e-6


class Verdict(Enum):
    AGREES = "agree"
    DISAGREES = "disagree"
    MISSING = "need an op or a keyword that retape lacks"


def _same(ours: Any, theirs: Any) -> bool:
    if isinstance(theirs, list | tuple):
        is_alike = isinstance(ours, list | tuple) and len(ours) == len(theirs)
        return is_alike and all(map(_same, ours, theirs))
    if type(ours) is not type(theirs):
        return False
    if not isinstance(theirs, float | complex):
        return bool(ours == theirs)
    if not cmath.isfinite(theirs):
        return ours == theirs or (cmath.isnan(ours) and cmath.isnan(theirs))
    return bool(abs(ours - theirs) <= _ATOL + _RTOL * abs(theirs))


def _judge(library: Any, name: str, case: Callable[[Any], Any]) -> tuple[Verdict, str]:
    must_raise = name.endswith("_raises")
    try:
        ours = case(library)
    except Exception as error:
        if is_missing_name(error):
            return Verdict.MISSING, describe_error(error)
        return Verdict.AGREES if must_raise else Verdict.DISAGREES, describe_error(error)
    if must_raise:
        return Verdict.DISAGREES, f"returns {ours} instead of raising"
    theirs = case(torch)
    if _same(ours, theirs):
        return Verdict.AGREES, ""
    return Verdict.DISAGREES, f"returns {ours}, and PyTorch {theirs}"


def run_cases(library: Any, path: Path, processes: int) -> dict[str, tuple[Verdict, str]]:
    cases = {k: v for k, v in runpy.run_path(str(path)).items() if k.startswith("case_")}

    def work(name: str, _: Note) -> tuple[Verdict, str]:
        return _judge(library, name, cases[name])

    results = dict(run_isolated(work, [[name] for name in cases], processes))
    return {
        name: (Verdict.DISAGREES, f"crashed: {result.cause}")
        if isinstance(result := results[name], Crash)
        else result
        for name in cases
    }


def report_cases(path: Path, verdicts: dict[str, tuple[Verdict, str]]) -> bool:
    """Whether there are cases, and none disagrees."""
    found = [verdict for verdict, _ in verdicts.values()]
    counts = "".join(f", {found.count(v)} {v.value}" for v in Verdict if v in found)
    print(f"{path.name}: {len(verdicts)} cases{counts}.")
    for name, (verdict, details) in verdicts.items():
        if verdict is not Verdict.AGREES:
            print(f"  {verdict.name.lower()}: {name}: {details}")
    return bool(found) and Verdict.DISAGREES not in found
