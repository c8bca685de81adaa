"""distributed and DistributedDataParallel, alone and under mpirun."""

import subprocess
import sys
from pathlib import Path

import pytest

import retape as rt

HERE = Path(__file__).parent


@pytest.mark.parametrize("ranks", [1, 3])
def test_ranks_train_as_one_process_does(ranks):
    launcher = [HERE.parent / "distributed" / "launch", str(ranks)] if ranks > 1 else []
    command = [*launcher, sys.executable, HERE / "ranks.py"]
    run = subprocess.run(command, capture_output=True, text=True, check=False, timeout=600)
    assert (run.returncode, run.stdout.count("passed among")) == (0, ranks), run.stderr


def test_ranks_of_another_launcher_do_not_train_alone(monkeypatch):
    with pytest.raises(rt.errors.DistributedError, match="mpirun"):
        rt.distributed.init_process_group("gloo", rank=0, world_size=2)
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(rt.errors.DistributedError, match="mpirun"):
        rt.distributed.init_process_group()
    with pytest.raises(ValueError, match="init_process_group first"):
        rt.nn.parallel.DistributedDataParallel(rt.nn.Linear(1, 1))
