import random
from pathlib import Path

import numpy as np
import pytest

import retape as rt
from retape.utils.data import DataLoader, TensorDataset, default_collate

FIXTURE = Path(__file__).parents[1] / "train" / "fixtures" / "checkpoint_v1.safetensors"


def with_noise(samples):
    (clean,) = default_collate(samples)
    return clean + rt.randn_like(clean), clean


class Run:
    """The run of tests/train/checkpoint_test.cpp."""

    def __init__(self, seed, workers=0):
        rt.manual_seed(seed)
        self.model = rt.nn.Sequential(rt.nn.Linear(2, 8), rt.nn.Dropout(0.25), rt.nn.Linear(8, 2))
        points = TensorDataset(rt.linspace(-1, 1, 22).view(11, 2))
        self.loader = DataLoader(points, 3, True, num_workers=workers, collate_fn=with_noise)
        self.adam = rt.optim.AdamW(self.model.parameters())
        self.schedule = rt.optim.lr_scheduler.OneCycleLR(self.adam, 0.1, 12)
        self.scaler = rt.amp.GradScaler(growth_interval=5)
        self.notes = {"losses": []}
        self.checkpoint = rt.train.Checkpoint(
            model=self.model,
            optimizer=self.adam,
            schedule=self.schedule,
            scaler=self.scaler,
            loader=self.loader,
        )

    def train(self, steps=None):
        for _ in range(self.loader.epoch, 3):
            for noisy, clean in self.loader:
                self.adam.zero_grad()
                loss = (self.model(noisy) - clean).square().mean()
                self.scaler.scale(loss).backward()
                self.scaler.step(self.adam)
                self.scaler.update()
                self.schedule.step()
                self.notes["losses"].append(loss.item())
                if len(self.notes["losses"]) == steps:
                    return self.notes["losses"]
        return self.notes["losses"]


def test_a_resumed_run_has_the_bits_of_one_that_never_stopped(tmp_path):
    expected = Run(1).train()
    first = Run(1, workers=1)
    first.train(6)
    first.checkpoint.add("notes", first.notes).save(tmp_path / "run")
    second = Run(2, workers=1)
    second.checkpoint.add("notes", second.notes).load(tmp_path / "run")
    assert second.train() == expected


def test_a_checkpoint_from_cpp_goes_on_as_it_does_there():
    run = Run(2)
    run.checkpoint.load(FIXTURE)
    assert run.train() == pytest.approx(
        [0.363343, 0.466155, 0.843025, 0.724439, 0.299630, 0.106362], rel=1e-4
    )


# The files are Run(1) after so many steps. They must never be written again.
@pytest.mark.parametrize(("name", "steps"), [("between_epochs", 4), ("mid_epoch", 6)])
def test_a_checkpoint_of_version_1_goes_on_as_it_did(name, steps):
    losses = [0.247733, 0.523257, 0.374815, 0.387161, 0.493747, 0.593599, 0.445247, 0.061168]
    run = Run(2, workers=1)
    run.checkpoint.load(FIXTURE.with_name(f"python_v1_{name}.safetensors"))
    assert run.train() == pytest.approx(losses[steps - 4 :], rel=1e-4)


def test_the_generators_of_random_and_numpy_go_on_too(tmp_path):
    def draw():
        return random.random(), random.gauss(0, 1), np.random.randn()

    draw()
    rt.train.Checkpoint().save(tmp_path / "run")
    expected = draw()
    rt.train.Checkpoint().load(tmp_path / "run")
    with pytest.raises(OSError, match="no part"):
        rt.train.Checkpoint(notes={}).load(tmp_path / "run")
    assert draw() == expected


def test_a_checkpoint_that_cannot_be_loaded_changes_nothing(tmp_path):
    expected = Run(2).train()
    other = Run(1)
    other.train(6)
    other.checkpoint.add("head", rt.nn.Linear(1, 1)).save(tmp_path / "run")
    head = rt.nn.Linear(1, 2)
    run = Run(2)
    with pytest.raises(RuntimeError, match="weight"):
        run.checkpoint.add("head", head).load(tmp_path / "run")
    with pytest.raises(OSError, match='no part named "head"'):
        run.checkpoint.load(FIXTURE)
    assert run.train() == expected


def test_plain_values_come_back_as_they_were(tmp_path):
    values = {"a.b": (1, True, 2**70), 3: [None, "x", {}], "best": float("inf"), "t": rt.ones(())}
    generator = rt.Generator().manual_seed(5)
    rt.train.Checkpoint(values=values, noise=generator).save(tmp_path / "run")
    loaded = {"stale": 0}
    rt.train.Checkpoint(values=loaded, noise=generator.manual_seed(0)).load(tmp_path / "run")
    assert repr(loaded) == repr(values)
    assert generator.initial_seed() == 5

    with pytest.raises(TypeError, match='"odd.0" is set'):
        rt.train.Checkpoint(values={"odd": [{1}]}).save(tmp_path / "run")
    with pytest.raises(TypeError, match="in a dict"):
        rt.train.Checkpoint(epoch=3)
    with pytest.raises(ValueError, match="already"):
        rt.train.Checkpoint(generator=generator)


def test_a_parameter_in_a_dict_keeps_its_identity(tmp_path):
    weight = rt.nn.Parameter(rt.ones(2))
    notes = {"w": weight}
    path = tmp_path / "run"
    rt.train.Checkpoint(notes=notes, model=rt.nn.Linear(2, 2)).save(path)
    weight.detach().zero_()
    with pytest.raises(rt.errors.ShapeError):
        rt.train.Checkpoint(notes=notes, model=rt.nn.Linear(3, 2)).load(path)
    assert notes["w"] is weight
    assert weight.tolist() == [0, 0]
    rt.train.Checkpoint(notes=notes).load(path)
    assert notes["w"] is weight
    assert weight.tolist() == [1, 1]


def test_a_modules_extra_state_is_resumed(tmp_path):
    class Extra(rt.nn.Module):
        def get_extra_state(self):
            return self.notes

        def set_extra_state(self, state):
            self.notes = state

    saved, resumed = Extra(), Extra()
    saved.notes = {"words": ["a", "b"], "count": 2}
    resumed.notes = {}
    rt.train.Checkpoint(net=saved).save(tmp_path / "run")
    rt.train.Checkpoint(net=resumed).load(tmp_path / "run")
    assert resumed.notes == saved.notes
