"""Compiled training steps give the bits of eager ones, whatever changes between them."""

import copy
import random

import pytest
from compiling import same, why_eager

import retape as rt
from retape import nn, optim
from retape.optim import lr_scheduler


class Run:
    def __init__(self, make_optimizer, **options):
        rt.manual_seed(0)
        self.net = nn.Sequential(
            nn.Linear(4, 6), nn.BatchNorm1d(6), nn.ReLU(), nn.Dropout(0.2), nn.Linear(6, 3)
        )
        self.optimizer = make_optimizer(self.net[:2].parameters())
        self.limit, self.rows, self.dtype = 1.0, 5, rt.float32
        self.state = rt.get_rng_state()
        self.call = rt.compile(self.step, **options)

    def step(self, x, y):
        self.optimizer.zero_grad()
        self.net.zero_grad()
        loss = nn.functional.cross_entropy(self.net(x), y)
        loss.backward()
        nn.utils.clip_grad_norm_(self.net.parameters(), self.limit)
        self.optimizer.step()
        return loss.detach()

    def advance(self):
        rt.set_rng_state(self.state)
        loss = self.call(rt.randn(self.rows, 4, dtype=self.dtype), rt.randint(3, (self.rows,)))
        self.state = rt.get_rng_state()
        grads = [p.grad for p in self.net.parameters()]
        return loss, grads, dict(self.net.state_dict()), self.optimizer.state_dict(), self.state


def both(make_optimizer, **options):
    return Run(make_optimizer, disable=True), Run(make_optimizer, **options)


WITHOUT_MOMENTUM = [optim.Adadelta, optim.Adagrad, optim.Rprop]


def with_momentum(cls):
    return lambda parameters: cls(parameters, lr=0.01, momentum=0.5)


@pytest.mark.parametrize(
    "make",
    [
        *WITHOUT_MOMENTUM,
        optim.Adam,
        optim.AdamW,
        optim.Adamax,
        optim.NAdam,
        optim.RAdam,
        *map(with_momentum, [optim.SGD, optim.RMSprop]),
    ],
)
def test_a_schedule_records_nothing(make):
    eager, compiled = runs = both(make, fullgraph=True, check_every=0)
    cycles = make not in WITHOUT_MOMENTUM
    schedules = [
        lr_scheduler.OneCycleLR(run.optimizer, 0.1, total_steps=30, cycle_momentum=cycles)
        for run in runs
    ]
    for _ in range(25):
        assert same(eager.advance(), compiled.advance())
        for schedule in schedules:
            schedule.step()
    assert compiled.call.report().replayed_calls >= 20


@pytest.mark.parametrize("way", ["optimizer", "group", "schedule"])
def test_a_rate_that_the_code_reads_is_watched(way):
    weight = rt.ones(2, requires_grad=True)
    sgd = optim.SGD([weight], lr=0.5)
    group, schedule = sgd.param_groups[0], lr_scheduler.StepLR(sgd, 8)
    rate = {
        "optimizer": lambda: sgd.param_groups[0]["lr"],
        "group": lambda: group["lr"],
        "schedule": lambda: schedule.get_last_lr()[0],
    }[way]

    @rt.compile(check_every=0)
    def step():
        sgd.zero_grad()
        weight.sum().backward()
        sgd.step()
        return rate()

    for call in range(24):
        group["lr"] = 0.5 / (1 + call // 8)
        assert step() == group["lr"]
    assert step.report().replayed_calls >= 12


def test_a_wrong_rate_raises_as_it_does_eagerly():
    run = Run(optim.Adam)
    for _ in range(6):
        run.advance()
    run.optimizer.param_groups[0]["lr"] = -1.0
    with pytest.raises(rt.errors.ValueError, match="lr"):
        run.advance()


def test_stepping_a_schedule_inside_is_eager():
    adam = optim.Adam([rt.ones(2, requires_grad=True)])
    schedule = lr_scheduler.StepLR(adam, 100)
    assert "changes" in why_eager(schedule.step) and schedule.last_epoch == 20


def test_the_closure_of_lbfgs_is_replayed_across_steps():
    def descend(**options):
        point = rt.tensor([-1.5, 2.0], requires_grad=True)
        lbfgs = optim.LBFGS([point], lr=0.1, max_iter=2)

        @rt.compile(**options)
        def closure():
            lbfgs.zero_grad()
            loss = (point[1] - point[0] ** 2) ** 2 + (1 - point[0]) ** 2
            loss.backward()
            return loss.detach()

        return [lbfgs.step(closure) for _ in range(10)], closure

    losses, closure = descend(fullgraph=True)
    assert same(losses, descend(disable=True)[0]) and closure.report().replayed_calls > 10


def test_rates_that_change_within_a_call_are_eager():
    weight = rt.zeros((), requires_grad=True)
    weight.grad = rt.ones(())
    sgd = optim.SGD([weight], lr=1.0)

    def two_steps():
        for rate in 2.0, 1.0:
            sgd.param_groups[0]["lr"] = rate
            sgd.step()

    assert "setting" in why_eager(two_steps) and weight == -60


class SignDescent(optim.Optimizer):
    def __init__(self, parameters):
        super().__init__(parameters, {"lr": 0.01})

    @rt.no_grad()
    def step(self):
        for group in self.param_groups:
            for parameter in group["params"]:
                if parameter.grad is not None:
                    parameter.sub_(parameter.grad.sign(), alpha=group["lr"])


def test_a_scaler_is_followed():
    scaler, weight = rt.amp.GradScaler(), rt.ones(2, requires_grad=True)
    compiled = rt.compile(lambda: rt.autograd.grad(scaler.scale(weight.sum()), weight)[0])
    for scale in 2.0, 8.0:
        scaler.update(scale)
        assert all(compiled().tolist() == [scale] * 2 for _ in range(6))
    assert compiled.report().replayed_calls


def set_in_groups(run, name, value):
    for group in run.optimizer.param_groups:
        if name in group:
            group[name] = value


def add_group(run, number):
    if len(run.optimizer.param_groups) == 1:
        run.optimizer.add_param_group({"params": run.net[4].parameters(), "lr": number / 10})


def convert(run, number):
    run.dtype = rt.float64 if number < 0.5 else rt.float32
    run.net.to(run.dtype)


def reload(run, number):
    run.optimizer.load_state_dict(copy.deepcopy(run.optimizer.state_dict()))
    run.net.load_state_dict({name: value // 1 for name, value in run.net.state_dict().items()})


CHANGES = [
    add_group,
    convert,
    reload,
    lambda run, number: set_in_groups(run, "lr", number / 10),
    lambda run, number: set_in_groups(run, "lr", 0),
    lambda run, number: set_in_groups(run, "lr", rt.tensor(number) if number < 0.2 else 0.01),
    lambda run, number: set_in_groups(run, "momentum", round(number) / 2),
    lambda run, number: set_in_groups(run, "betas", (number, 0.9 if number < 0.5 else 0.99)),
    lambda run, number: set_in_groups(run, "weight_decay", round(number) / 10),
    lambda run, number: run.optimizer.state.clear(),
    lambda run, number: run.net.train(number < 0.5),
    lambda run, number: run.net[0].requires_grad_(number < 0.5),
    lambda run, number: run.net[1].reset_running_stats(),
    lambda run, number: setattr(run.net[3], "p", round(number) / 2),
    lambda run, number: setattr(run.net[0].bias, "data", run.net[0].bias.detach() + number),
    lambda run, number: run.net.__setitem__(2, nn.Tanh() if number < 0.5 else nn.ReLU()),
    lambda run, number: setattr(run, "limit", 0.1 + round(number)),
    lambda run, number: setattr(run, "rows", 4 + round(number)),
    lambda run, number: setattr(run, "state", rt.manual_seed(int(number * 9)).get_state()),
]


@pytest.mark.parametrize("seed", range(6))
def test_random_changes_between_calls(seed):
    chance = random.Random(seed)
    make = [optim.Adam, with_momentum(optim.SGD), SignDescent][seed % 3]
    eager, compiled = runs = both(make, check_every=0)
    for call in range(250):
        if chance.random() < 0.15:
            change, number = chance.choice(CHANGES), chance.random()
            for run in runs:
                change(run, number)
        assert same(eager.advance(), compiled.advance()), call
    assert compiled.call.report().replayed_calls > 50, str(compiled.call.report())
