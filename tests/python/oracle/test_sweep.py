import importlib
import os
import runpy
from pathlib import Path

import pytest

from .sweep import complaints

HERE = Path(__file__).resolve().parent
CASES = [
    case
    for file in sorted(HERE.glob("cases_*.py"))
    for case in importlib.import_module(f".{file.stem}", __package__).CASES
]

# The registry does not say which of the ops that only call others have no derivative.
WITHOUT_DERIVATIVE = """allclose arange bucketize equal eye fftfreq hamming_window hann_window histc
    isclose isin logspace matrix_rank multinomial one_hot ones ones_like rfftfreq tril_indices
    triu_indices unravel_index zeros zeros_like""".split()


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_agrees_with_mpmath(case):
    if found := complaints(case):
        shown = found[: int(os.environ.get("ORACLE_SHOW", "20"))]
        pytest.fail("\n".join([f"{len(found)} complaints", *shown]), pytrace=False)


def test_every_op_with_a_derivative_has_a_case():
    kinds = runpy.run_path(str(HERE.parents[1] / "parity" / "registry.py"))["registered_kinds"]()
    covered = {op for case in CASES for op in case.ops.split()}
    wanted = {op for op, kind in kinds.items() if kind != "no derivative"}
    assert sorted(covered.union(WITHOUT_DERIVATIVE) - set(kinds)) == []
    assert sorted(wanted - covered - set(WITHOUT_DERIVATIVE)) == []
