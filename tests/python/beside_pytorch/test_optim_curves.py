"""Fifty steps in float64, from the same weights and batches, follow PyTorch's losses."""

import copy

import numpy as np
import pytest
import torch

import retape

STEPS = 50


class Problem:
    """A small net on changing batches, for either library."""

    def __init__(self, lib):
        random = np.random.default_rng(0)
        shapes = [(6, 19), (19,), (19, 3), (3,)]
        self.weights = [lib.tensor(random.normal(0, 0.5, s), requires_grad=True) for s in shapes]
        self.x = lib.tensor(random.normal(size=(5, 16, 6)))
        self.y = lib.tensor(random.normal(size=(5, 16, 3)))

    def loss(self, step):
        w1, b1, w2, b2 = self.weights
        errors = ((self.x[step % 5] @ w1 + b1).tanh() @ w2 + b2 - self.y[step % 5]).square()
        return errors.mean() + 0.01 * w1.square().sum()

    def groups(self):
        biases = {"params": self.weights[1::2], "lr": 0.02, "weight_decay": 0}
        return [{"params": self.weights[::2]}, biases]


def make(lib, problem, name, settings):
    parameters = problem.weights if name == "LBFGS" else problem.groups()
    return getattr(lib.optim, name)(parameters, **settings)


def train(problem, optimizer, steps, after_backward=None, after_step=None):
    sign = -1 if optimizer.param_groups[0]["maximize"] else 1
    is_full_batch = "max_iter" in optimizer.defaults
    losses = []
    for step in steps:

        def closure(batch=0 if is_full_batch else step):
            optimizer.zero_grad()
            loss = sign * problem.loss(batch)
            loss.backward()
            if after_backward:
                after_backward()
            return loss.detach()

        losses.append(optimizer.step(closure).item())
        if after_step:
            after_step(losses[-1])
    return losses


def assert_alike(run):
    ours, theirs = run(retape), run(torch)
    assert len(set(theirs)) > STEPS // 2
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-8)


OPTIMIZERS = [
    ("SGD", {"lr": 0.05}),
    ("SGD", {"lr": 0.05, "momentum": 0.9, "dampening": 0.2, "weight_decay": 0.01}),
    ("SGD", {"lr": 0.05, "momentum": 0.9, "nesterov": True, "maximize": True}),
    ("Adam", {}),
    ("Adam", {"lr": 0.03, "betas": (0.8, 0.9), "weight_decay": 0.01, "amsgrad": True}),
    ("Adam", {"lr": 0.03, "weight_decay": 0.1, "maximize": True, "decoupled_weight_decay": True}),
    ("AdamW", {"lr": 0.03}),
    ("AdamW", {"lr": 0.03, "eps": 1e-3, "weight_decay": 0.2, "amsgrad": True, "maximize": True}),
    ("RMSprop", {}),
    ("RMSprop", {"alpha": 0.9, "momentum": 0.5, "centered": True, "weight_decay": 0.01}),
    ("Adagrad", {}),
    ("Adagrad", {"lr": 0.1, "lr_decay": 0.05, "initial_accumulator_value": 0.1, "maximize": True}),
    ("LBFGS", {"lr": 0.3, "max_iter": 1}),
    ("LBFGS", {"lr": 0.2, "max_iter": 2, "max_eval": 3, "history_size": 4, "maximize": True}),
    ("LBFGS", {"max_iter": 1, "max_eval": 25, "line_search_fn": "strong_wolfe"}),
    ("LBFGS", {"lr": 9, "max_iter": 1, "max_eval": 25, "line_search_fn": "strong_wolfe"}),
    ("LBFGS", {"lr": 0.01, "max_iter": 1, "max_eval": 3, "line_search_fn": "strong_wolfe"}),
]


@pytest.mark.parametrize(("name", "settings"), OPTIMIZERS)
def test_optimizer(name, settings):
    def run(lib):
        problem = Problem(lib)
        return train(problem, make(lib, problem, name, settings), range(STEPS))

    assert_alike(run)


def converted(value, lib):
    if isinstance(value, dict):
        return {key: converted(item, lib) for key, item in value.items()}
    if isinstance(value, list):
        return [converted(item, lib) for item in value]
    return lib.tensor(value.detach().numpy()) if hasattr(value, "detach") else copy.copy(value)


@pytest.mark.parametrize(("first", "second"), [(torch, retape), (retape, torch)])
@pytest.mark.parametrize(("name", "settings"), [OPTIMIZERS[i] for i in (1, 4, 6, 9, 11, 14)])
def test_the_other_library_takes_over_from_a_state_dict(name, settings, first, second):
    problem, successor = Problem(first), Problem(second)
    optimizer = make(first, problem, name, settings)
    train(problem, optimizer, range(10))
    successor.weights = [w.requires_grad_() for w in converted(problem.weights, second)]
    loaded = make(second, successor, name, {})
    loaded.load_state_dict(converted(optimizer.state_dict(), second))
    np.testing.assert_allclose(
        train(successor, loaded, range(10, 20)),
        train(problem, optimizer, range(10, 20)),
        rtol=0,
        atol=1e-8,
    )


SCHEDULES = {
    "step": lambda s, o: [s.StepLR(o, 7, gamma=0.7)],
    "linear": lambda s, o: [s.LinearLR(o, 0.1, 0.9, total_iters=20)],
    "cosine": lambda s, o: [s.CosineAnnealingLR(o, 20, eta_min=0.001)],
    "lambda": lambda s, o: [s.LambdaLR(o, [lambda n: 0.97**n, lambda n: 1 / (1 + n)])],
    "one cycle": lambda s, o: [s.OneCycleLR(o, [0.1, 0.05], epochs=5, steps_per_epoch=10)],
    "three phases": lambda s, o: [
        s.OneCycleLR(o, 0.1, 51, anneal_strategy="linear", three_phase=True, max_momentum=0.9)
    ],
    "warm-up": lambda s, o: [
        s.SequentialLR(o, [s.LinearLR(o, 0.1, total_iters=8), s.CosineAnnealingLR(o, 40)], [10])
    ],
    "compounded": lambda s, o: [s.LinearLR(o), s.StepLR(o, 9, 0.8), s.CosineAnnealingLR(o, 60)],
    "plateau": lambda s, o: [s.ReduceLROnPlateau(o, factor=0.7, patience=2, cooldown=2)],
    "rising plateau": lambda s, o: [
        s.ReduceLROnPlateau(o, "max", 0.5, 3, 0.1, "abs", min_lr=[0.01, 0.001])
    ],
}


@pytest.mark.parametrize("optimizer_name", ["SGD", "Adam"])
@pytest.mark.parametrize("name", SCHEDULES)
def test_schedule(name, optimizer_name):
    def run(lib):
        problem = Problem(lib)
        optimizer = make(lib, problem, optimizer_name, {"lr": 0.05})
        schedules = SCHEDULES[name](lib.optim.lr_scheduler, optimizer)

        def advance(loss):
            for schedule in schedules:
                schedule.step(*[loss] * ("plateau" in name))

        return train(problem, optimizer, range(STEPS), after_step=advance)

    assert_alike(run)


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        ("clip_grad_norm_", (1.0,)),
        ("clip_grad_norm_", (5.0, 1)),
        ("clip_grad_norm_", (0.2, "inf")),
        ("clip_grad_value_", (0.1,)),
    ],
)
def test_clipping(function, arguments):
    def run(lib):
        problem = Problem(lib)
        clip = getattr(lib.nn.utils.clip_grad, function)
        optimizer = make(lib, problem, "SGD", {"lr": 0.05})
        return train(problem, optimizer, range(STEPS), lambda: clip(problem.weights, *arguments))

    assert_alike(run)


def test_scaler():
    def run(lib):
        problem = Problem(lib)
        optimizer = make(lib, problem, "Adam", {})
        scaler = lib.amp.GradScaler("cpu", growth_interval=4)
        seen = []
        for step in range(STEPS):
            optimizer.zero_grad()
            loss = problem.loss(step)
            scaler.scale(loss * (np.inf if step % 7 == 3 else 1)).backward()
            scaler.step(optimizer)
            scaler.update()
            seen += [loss.item(), scaler.get_scale()]
        return seen

    assert_alike(run)
