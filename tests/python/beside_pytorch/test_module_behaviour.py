"""PyTorch passes the tests of nn.Module too, which shows that they expect what it does."""

import runpy
from pathlib import Path

import pytest
import torch

CASES = runpy.run_path(str(Path(__file__).parents[1] / "test_modules.py"))


@pytest.mark.parametrize("name", [name for name in CASES if name.startswith("test_")])
def test_pytorch_agrees(name):
    CASES[name](torch)
