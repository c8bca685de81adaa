"""The cases of `./dev bench --ops`, which nothing here times."""

import runpy
from pathlib import Path

import retape

ROOT = Path(__file__).parents[2]


def test_every_registered_op_has_a_case_or_a_reason():
    table = runpy.run_path(str(ROOT / "bench" / "op_cases.py"))
    registered = runpy.run_path(str(ROOT / "tests" / "parity" / "registry.py"))["registered_kinds"]
    timed = {case.partition("/")[0] for case in table["CASES"]}
    left_out = set(" ".join(table["LEFT_OUT"].values()).split())
    assert timed | left_out == registered().keys()
    assert not timed & left_out


def test_every_case_runs(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "bench")
    bench = runpy.run_path(str(ROOT / "bench" / "ops.py"))
    for case in bench["CASES"]:
        results = bench["step_of"](case, retape)()
        assert results and all(result.isfinite().all() for result in results), case
