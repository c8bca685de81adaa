"""Saving and resuming the less common schedules."""

import pytest

import retape as rt
from retape.optim import lr_scheduler as s

MAKERS = {
    "steps": lambda o, **k: s.MultiStepLR(o, [2, 4, 4, 7], 0.5, **k),
    "first steps": lambda o, **k: s.MultiStepLR(o, [0, 1], 0.5, **k),
    "exponential": lambda o, **k: s.ExponentialLR(o, 0.8, **k),
    "constant": lambda o, **k: s.ConstantLR(o, 0.25, 4, **k),
    "polynomial": lambda o, **k: s.PolynomialLR(o, 9, 2.0, **k),
    "cyclic": lambda o, **k: s.CyclicLR(o, 0.1, 2.0, 3, 2, "triangular2", **k),
    "scaled": lambda o, **k: s.CyclicLR(o, 0.1, 2.0, 2, scale_fn=lambda n: 1 / n, **k),
    "restarts": lambda o, **k: s.CosineAnnealingWarmRestarts(o, 1, 2, **k),
    "in turn": lambda o, **k: s.SequentialLR(o, [s.ConstantLR(o), s.MultiStepLR(o, [3])], [3], **k),
}


def new_sgd():
    return rt.optim.SGD([rt.ones(1, requires_grad=True)], lr=1.0, momentum=0.5)


def course(schedule, steps=6):
    seen = []
    for _ in range(steps):
        seen += [schedule.optimizer.param_groups[0][name] for name in ("lr", "momentum")]
        schedule.step()
    return seen


@pytest.mark.parametrize("way", ["checkpoint", "file", "dotted names"])
@pytest.mark.parametrize("name", MAKERS)
def test_a_saved_schedule_goes_on(name, way, tmp_path):
    saved, loaded = MAKERS[name](new_sgd()), MAKERS[name](new_sgd())
    course(saved, 4)
    path = tmp_path / ("run.pt" if way == "file" else "run.safetensors")
    if way == "file":
        rt.save([saved.optimizer.state_dict(), saved.state_dict()], path)
        for part, state in zip([loaded.optimizer, loaded], rt.load(path), strict=True):
            part.load_state_dict(state)
    else:
        rt.train.Checkpoint(sgd=saved.optimizer, schedule=saved).save(path)
        if way == "checkpoint":
            rt.train.Checkpoint(sgd=loaded.optimizer, schedule=loaded).load(path)
        else:
            loaded.optimizer.load_state_dict(saved.optimizer.state_dict())
            loaded.load_state_dict(rt.io.load_flat(path).under("schedule."))
    assert course(loaded) == course(saved)


@pytest.mark.parametrize("name", [name for name in MAKERS if name != "in turn"])
def test_last_epoch_resumes_from_a_loaded_optimiser(name):
    saved, sgd = MAKERS[name](new_sgd()), new_sgd()
    course(saved, 4)
    sgd.load_state_dict(saved.optimizer.state_dict())
    assert course(MAKERS[name](sgd, last_epoch=3)) == pytest.approx(course(saved))


def test_a_later_group_takes_the_first_groups_cycle():
    schedule = s.CyclicLR(new_sgd(), 1.0, 3.0, 2)
    schedule.optimizer.add_param_group({"params": [rt.ones(1, requires_grad=True)], "lr": 5.0})
    schedule.step()
    assert schedule.get_last_lr() == [2, 2]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda o: s.MultiStepLR(o, [1.5]), "whole number"),
        (lambda o: s.ConstantLR(o, 2.0), "factor must be"),
        (lambda o: s.CyclicLR(o, 0.1, 1.0, 0), "step_size_up must be positive"),
        (lambda o: s.CyclicLR(o, 0.1, 1.0, mode="square"), "mode"),
        (lambda o: s.CosineAnnealingWarmRestarts(o, 0), "T_0 must be"),
        (lambda o: s.CosineAnnealingWarmRestarts(o, 2).step(-1), "the epoch must be"),
    ],
)
def test_a_refused_schedule_leaves_the_rate(make, message):
    sgd = new_sgd()
    with pytest.raises(ValueError, match=message):
        make(sgd)
    assert sgd.param_groups[0]["lr"] == 1
