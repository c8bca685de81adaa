"""The less common optimisers and schedules follow PyTorch's, and resume from its state."""

import inspect

import numpy as np
import pytest
import torch
from test_optim_curves import STEPS, Problem, assert_alike, converted, make, train

import retape

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(autouse=True)
def in_float64():
    """PyTorch keeps NAdam's product of momenta in its default dtype."""
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


NAMES = ["Adadelta", "Adamax", "NAdam", "RAdam", "Rprop"]
COMMON = {"lr": 0.03, "betas": (0.8, 0.9), "eps": 1e-3, "weight_decay": 0.1}
OPTIMIZERS = [
    ("Adadelta", {"lr": 0.7, "rho": 0.8, "eps": 1e-3, "weight_decay": 0.1, "maximize": True}),
    ("Adamax", COMMON | {"maximize": True}),
    ("NAdam", COMMON | {"momentum_decay": 0.3, "maximize": True}),
    ("NAdam", COMMON | {"decoupled_weight_decay": True}),
    ("RAdam", COMMON | {"maximize": True}),
    ("RAdam", COMMON | {"decoupled_weight_decay": True}),
    ("Rprop", {"lr": 0.03, "etas": (0.7, 1.5), "step_sizes": (0.004, 0.04), "maximize": True}),
]


@pytest.mark.parametrize(("name", "settings"), [(name, {}) for name in NAMES] + OPTIMIZERS)
def test_optimizer(name, settings):
    def run(lib):
        problem = Problem(lib)
        return train(problem, make(lib, problem, name, settings), range(STEPS))

    assert_alike(run)


@pytest.mark.parametrize(("first", "second"), [(torch, retape), (retape, torch)])
@pytest.mark.parametrize(("name", "settings"), OPTIMIZERS)
def test_the_other_library_takes_over_from_a_state_dict(name, settings, first, second):
    problem, successor = Problem(first), Problem(second)
    optimizer = make(first, problem, name, settings)
    train(problem, optimizer, range(10))
    successor.weights = [w.requires_grad_() for w in converted(problem.weights, second)]
    loaded = make(second, successor, name, {})
    loaded.load_state_dict(converted(optimizer.state_dict(), second))
    expected = train(problem, optimizer, range(10, 20))
    np.testing.assert_allclose(train(successor, loaded, range(10, 20)), expected, rtol=0, atol=1e-8)


@pytest.mark.parametrize("name", NAMES)
def test_a_complex_parameter_and_one_that_starts_late(name):
    def run(lib):
        z = lib.tensor([1 + 2j, -0.5j], dtype=lib.complex128, requires_grad=True)
        late = lib.tensor([0.5, -1.0], dtype=lib.float64, requires_grad=True)
        optimizer = getattr(lib.optim, name)([z, late], lr=0.05)
        for step in range(12):
            optimizer.zero_grad()
            ((z - 1).abs().square().sum() + (late.cos().sum() if step > 2 else 0)).backward()
            optimizer.step()
        return z.tolist() + late.tolist()

    np.testing.assert_allclose(run(retape), run(torch), rtol=0, atol=1e-12)


SCHEDULES = {
    "MultiStepLR": [([0, 7, 20, 20, 33], 0.7)],
    "ExponentialLR": [(0.95,)],
    "ConstantLR": [(), (0.4, 17)],
    "PolynomialLR": [(40,), (45, 2.5)],
    "CyclicLR": [
        (0.01, 0.1, 6),
        ([0.01, 0.02], [0.1, 0.05], 4, 7, "triangular2"),
        (0.01, 0.1, 5, 3, "exp_range", 0.97, None, "cycle", True, [0.7, 0.8], [0.95, 0.85]),
        (0.01, 0.1, 5, None, "triangular", 1.0, lambda n: 1 / n, "cycle", False),
        (0.01, 0.1, 5, None, "triangular", 1.0, lambda n: 0.9**n, "iterations"),
    ],
    "CosineAnnealingWarmRestarts": [(7,), (3, 2, 0.004)],
}
CALLS = [(name, arguments) for name, each in SCHEDULES.items() for arguments in each]


def scheduled(lib, name, arguments, optimizer_name="SGD"):
    problem = Problem(lib)
    optimizer = make(lib, problem, optimizer_name, {"lr": 0.05})
    return problem, optimizer, getattr(lib.optim.lr_scheduler, name)(optimizer, *arguments)


@pytest.mark.parametrize("optimizer_name", ["SGD", "NAdam"])
@pytest.mark.parametrize(("name", "arguments"), CALLS)
def test_schedule(name, arguments, optimizer_name):
    def run(lib):
        problem, optimizer, schedule = scheduled(lib, name, arguments, optimizer_name)
        return train(problem, optimizer, range(STEPS), after_step=lambda _: schedule.step())

    assert_alike(run)


def rates(schedule, steps):
    return [schedule.step() or schedule.get_last_lr() for _ in range(steps)]


@pytest.mark.parametrize(("name", "arguments"), CALLS)
def test_a_schedule_takes_over_from_pytorchs_state(name, arguments):
    *_, theirs = scheduled(torch, name, arguments)
    *_, ours = scheduled(retape, name, arguments)
    rates(theirs, 12)
    ours.load_state_dict(theirs.state_dict())
    np.testing.assert_allclose(rates(ours, 30), rates(theirs, 30), rtol=1e-12, atol=1e-15)


@pytest.mark.parametrize("arguments", SCHEDULES["CosineAnnealingWarmRestarts"])
def test_warm_restarts_take_parts_of_an_epoch(arguments):
    def run(lib):
        *_, schedule = scheduled(lib, "CosineAnnealingWarmRestarts", arguments)
        seen = []
        for epoch in [*(n / 4 for n in range(50)), 2.5, None, None, None, 26]:
            schedule.step(epoch)
            seen.append(
                [*schedule.get_last_lr(), schedule.last_epoch, schedule.T_cur, schedule.T_i]
            )
        return seen

    np.testing.assert_allclose(run(retape), run(torch), rtol=1e-12)


@pytest.mark.parametrize("path", [*NAMES, *(f"lr_scheduler.{name}" for name in SCHEDULES)])
def test_signatures_are_pytorchs(path):
    def described(lib):
        parameters = inspect.signature(eval(path, vars(lib.optim))).parameters.values()
        return [(p.name, p.kind, p.default) for p in parameters]

    assert described(retape) == described(torch)
