"""Run by `./dev test-python --pytorch`."""

import subprocess
import sys
from pathlib import Path

import pytest
import torch

import retape as rt
from retape._types import DTYPES

HERE = Path(__file__).parent


def run(program):
    return subprocess.check_output([sys.executable, "-c", program], text=True)


def test_pytorch_prints_the_tutorials_expected_output():
    printed = run((HERE / "tutorial.py").read_text().replace("import retape", "import torch"))
    assert printed.replace("torch.", "retape.") == (HERE / "tutorial.txt").read_text()


@pytest.mark.parametrize("order", [("retape", "torch"), ("torch", "retape")])
def test_either_may_be_imported_and_used_first(order):
    program = f"""
for name in {order} * 2:
    t = __import__(name)
    x = t.ones(300, 300)
    image = t.nn.functional.conv2d(x[None, None], t.ones(4, 1, 3, 3))
    results = x @ x, x.double() @ x.double(), image, 100 * x.erf()
    print(*(int(result.max()) for result in results))
"""
    assert run(program) == "300 300 9 84\n" * 4


def test_each_keeps_its_own_thread_count():
    program = """
import retape, torch
retape.set_num_threads(3)
torch.set_num_threads(2)
for t in (retape, torch, retape):
    x = t.ones(600, 600)
    print(int((x @ x).max()), retape.get_num_threads(), torch.get_num_threads())
"""
    assert run(program) == "600 3 2\n" * 3


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_dlpack_shares_every_dtype_both_ways(dtype):
    ours = rt.arange(12).view(3, 4).to(dtype)[1:, ::2].T
    for theirs in (torch.from_dlpack(ours), torch.from_dlpack(rt.to_dlpack(ours))):
        assert str(theirs.dtype) == str(dtype).replace("retape", "torch")
        for back in (theirs, rt.from_dlpack(theirs), rt.from_dlpack(torch.to_dlpack(theirs))):
            assert (back.data_ptr(), back.stride()) == (ours.data_ptr(), ours.stride())
            assert back.tolist() == ours.tolist()
        assert rt.from_dlpack(theirs).dtype is dtype


def test_public_names_are_pytorchs():
    def extra(ours, theirs):
        return {name for name in dir(ours) if name[0] != "_" and not hasattr(theirs, name)}

    assert extra(rt.Tensor, torch.Tensor) == {"bump_version", "slice"}
    assert extra(rt, torch) == {"errors", "io", "train", "vision"}
    assert extra(rt.nn.functional, torch.nn.functional) == set()
