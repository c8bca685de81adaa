"""A compiled function follows each change of what it can reach, or else runs eagerly."""

import abc
import argparse
import collections
import dataclasses
import enum
import functools
import io
import logging
import math
import pickle
import random
import sys
import time
import types

import numpy as np
import pytest
from compiling import X, follows, replays, same, why_eager

import retape as rt
from retape import nn

SCALE = 2.0


def scaled(x):
    return sum([x * SCALE for _ in range(2)])


def module_from(source, name="settings", **attributes):
    module = types.ModuleType(name)
    vars(module).update(attributes)
    exec(source, vars(module))
    return module


def setter(owner, name, value):
    return lambda: setattr(owner, name, value)


def test_arguments_and_keywords():
    def function(x, other, *, scale=1):
        return x * scale + (other[0] if isinstance(other, list) else len(str(other)))

    compiled = rt.compile(function, check_every=0)
    for other in 1, 1.0, True, None, "ab", "abc", b"ab", 2**70, 2**80, (1,), [X], [X + 1], {1: 2}:
        replays(compiled, function, X, other)
        replays(compiled, function, X, other, scale=3)


def test_globals_of_the_functions_that_it_reaches(monkeypatch):
    here = sys.modules[__name__]
    follows(
        rt.no_grad()(functools.partial(lambda by, x: scaled(x) + by + abs(-1), 1)),
        lambda: monkeypatch.setattr(here, "SCALE", 3.0),
        lambda: monkeypatch.setattr(here, "SCALE", X),
        lambda: monkeypatch.setattr(scaled, "__code__", (lambda x: x / SCALE).__code__),
        lambda: monkeypatch.setattr(here, "scaled", rt.exp),
        lambda: monkeypatch.setattr(here, "abs", int, raising=False),
    )


def test_cells_defaults_and_a_functions_attributes():
    shift = 1

    def function(x, times=2, *, power=1):
        return (x * times + shift + function.extra) ** power

    def rebind():
        nonlocal shift
        shift = rt.ones(3) * 2

    function.extra = 0
    follows(
        function,
        rebind,
        setter(function, "__defaults__", (3,)),
        lambda: function.__kwdefaults__.update(power=2),
        setter(function, "extra", 1),
    )


def test_python_modules_however_they_are_reached(monkeypatch):
    config = module_from("import os\nscale = 2\ndef get(): return inner\ninner = 1")
    monkeypatch.setitem(sys.modules, "settings", config)

    def importing(x):
        from settings import scale

        return x * scale

    follows(lambda x: x * config.scale + config.get(), setter(config, "inner", 5))
    follows(lambda x: x * config.scale, setter(config, "scale", 3))
    follows(importing, setter(config, "scale", 4))


def test_classes():
    class Base(abc.ABC):
        offset = 1

        @abc.abstractmethod
        def __call__(self, x): ...

        def apply(self, x):
            return x + self.offset

    class Derived(Base):
        times = 2

        def __call__(self, x):
            return super().apply(x) * self.factor

        @property
        def factor(self):
            return self.times

    instance = Derived()
    follows(
        instance,
        setter(Base, "offset", 2),
        setter(Derived, "offset", 3),
        setter(instance, "offset", 4),
        setter(Derived, "times", 5),
        setter(Base, "apply", lambda self, x: x - 1),
    )


def test_a_constructor_that_it_calls():
    table = {"scale": 2}

    class Made:
        def __init__(self):
            self.scale = table["scale"]

        @classmethod
        def another(cls):
            return cls()

    follows(lambda x: x * Made().scale, lambda: table.update(scale=3))
    existing = Made()
    follows(lambda x: x * type(existing)().scale, lambda: table.update(scale=4))
    follows(lambda x: x * existing.another().scale, lambda: table.update(scale=5))


@dataclasses.dataclass
class Plain:
    scale: float


@dataclasses.dataclass(slots=True)
class Slotted:
    scale: float


@pytest.mark.parametrize("cls", [Plain, Slotted, argparse.Namespace, types.SimpleNamespace])
def test_objects(cls):
    config = cls(scale=2.0)
    follows(lambda x: x * config.scale, setter(config, "scale", 3.0))
    follows(lambda x: x * getattr(config, "scale", 1), setter(config, "scale", 4.0))
    follows(lambda x: x * getattr(config, "SCALE".lower()), setter(config, "scale", 5.0))


def test_attributes_that_no_code_names_do_not_matter():
    class Trainer:
        def __init__(self):
            self.scale, self.steps, self.batches = 2, 0, iter([])
            print("made")

        def step(self, x):
            return x * self.scale * getattr(self, "extra", 1)

        def fit(self):
            for _ in range(20):
                self.steps += 1
                compiled(X)

    trainer = Trainer()
    compiled = rt.compile(trainer.step, fullgraph=True)
    trainer.fit()
    assert compiled.report().replayed_calls > 10


def test_containers_with_cycles():
    class Mode(enum.Enum):
        ONE, TWO = 1, 2

    ordered, queue, members = collections.OrderedDict(a=1, b=2), collections.deque([1]), {1}
    state = {"items": [1], "mode": Mode.ONE, "dtype": rt.float32, "part": slice(0, 3)}
    state["self"] = state

    def function(x):
        total = sum(state["self"]["items"]) + next(iter(ordered.values())) + queue[0] + sum(members)
        return (x * total * state["mode"].value * math.pi).to(state["dtype"])[state["part"]]

    follows(
        function,
        lambda: state["items"].append(2),
        lambda: ordered.move_to_end("a"),
        lambda: queue.appendleft(7),
        lambda: members.add(5),
        lambda: state.update(mode=Mode.TWO),
        lambda: state.update(dtype=rt.float64),
        lambda: state.update(part=slice(0, 2)),
    )


def test_aliases_and_a_tensors_attributes():
    pair = [[], []]
    follows(lambda x: x + (pair[0] is pair[1]), lambda: pair.__setitem__(1, pair[0]))
    tagged = rt.ones(3)
    tagged.scale = 2
    follows(lambda x: x * x.scale, setter(tagged, "scale", 3), args=[tagged])


def test_a_modules_members_settings_and_mode():
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = nn.Sequential(nn.Linear(3, 3), nn.LeakyReLU(0.1))
            self.register_buffer("mean", rt.zeros(3))

        def forward(self, x):
            return self.layers(x - self.mean) + self.training

    net = Net()
    nn.init.eye_(net.layers[0].weight)
    follows(
        net,
        net.eval,
        setter(net, "mean", rt.ones(3)),
        lambda: net.mean.add_(1),
        setter(net.layers[1], "negative_slope", 0.5),
        setter(net.layers[0], "bias", None),
        lambda: net.layers.append(nn.Tanh()),
        lambda: net.requires_grad_(False),
        setter(Net, "forward", lambda self, x: x + 1),
    )


def test_a_hook_makes_it_eager_until_it_is_removed():
    net, seen = nn.Linear(3, 2), []
    compiled = rt.compile(net)
    replays(compiled, net, X)
    with net.register_forward_hook(lambda *args: seen.append(1)):
        for _ in range(6):
            compiled(X)
    assert len(seen) == 6 and "hook" in compiled.report().reasons[0].reason
    replays(compiled, net, X)


def test_generators_are_followed_through_reseeding():
    generator = rt.Generator()

    def function():
        return rt.rand(3, generator=generator) + rt.randn(3)

    compiled = rt.compile(function)
    for seed in 1, 2:
        draws = []
        for each in function, compiled:
            generator.manual_seed(seed), rt.manual_seed(seed + 10)
            draws.append([each() for _ in range(6)])
        assert same(*draws)
    assert compiled.report().replayed_calls > 6


def test_small_arrays_are_watched_by_value():
    array = np.ones(3, dtype=np.float32)
    follows(lambda x: x * rt.tensor(array) * np.sqrt(array.sum()), lambda: array.fill(2))
    large = np.ones(10_000)
    assert "NumPy array" in why_eager(lambda x: x * large[0], X)
    shared = rt.from_numpy(array)
    assert "same memory" in why_eager(lambda x: shared.copy_(x) * array[0], X)


def test_effects_on_python_happen_at_every_call():
    log, state = [], Plain(0)

    def counting(x):
        state.scale += 1
        return x * 2

    def keeping(x):
        state.scale = x * 2

    assert "changes log" in why_eager(lambda x: log.append(1), X) and len(log) == 20
    assert "changes scale" in why_eager(counting, X) and state.scale == 20
    assert "changes scale" in why_eager(keeping, X)


def test_the_report_names_a_number_that_keeps_changing():
    compiled = rt.compile(lambda x, *, rate: x * rate)
    for step in range(30):
        assert same(compiled(X, rate=step / 2), X * (step / 2))
    assert "rate, a plain number; pass it as a 0-d tensor" in str(compiled.report())


COUNT, LOG, PRIOR = iter(range(1000)), logging.getLogger(), rt.distributions.Normal(0.0, 1.0)
FILE, MANY, RNG = io.StringIO(), [0] * 200_000, np.random.default_rng(0)
DEEP = functools.reduce(lambda inner, _: [inner], range(1000), [])

EAGER = [
    (lambda x: x * next(COUNT), "range_iterator"),
    (lambda x: FILE.write("a"), "StringIO"),
    (lambda x: LOG.debug("a"), "logging"),
    (lambda x: print("a"), "print"),
    (lambda x: x * (time.time() > 0), "time"),
    (lambda x: x * (random.random() < 2), "random"),
    (lambda x: x * (np.random.rand() < 2), "numpy.random"),
    (lambda x: x * (RNG.random() < 2), "numpy.random"),
    (lambda x, read=np.loadtxt: read(["1"]).item(), "loadtxt"),
    (lambda x: PRIOR.log_prob(x), "distribution"),
    (lambda x: x * MANY[0], "too many"),
    (lambda x: x * len(DEEP), "too deeply"),
    (lambda x: x.tolist(), "on the host"),
    (lambda x: bool(x.sum()), "on the host"),
    (lambda x: repr(x), "on the host"),
    (lambda x: rt.tensor([x[0], x[1]]), "on the host"),
    (lambda x: float(x.numpy()[0]), "pointer"),
    (lambda x: float(np.from_dlpack(x)[0]), "DLPack"),
    (lambda x: len(x.__reduce__()), "pickles"),
    (lambda x: pickle.dumps(x), "pickle"),
    (lambda x: x + rt.from_numpy(np.ones(3)), "borrows"),
    (lambda x: x + np.ones(3), "borrows"),
    (lambda x: x.storage_offset() + x._version, "storage"),
    (lambda x: rt.initial_seed(), "generator's state"),
    (lambda x: rt.get_rng_state(), "generator's state"),
    (lambda x: rt.set_printoptions(), "setting"),
]


@pytest.mark.parametrize(("function", "reason"), EAGER, ids=[reason for _, reason in EAGER])
def test_what_a_replay_would_miss_is_eager(function, reason):
    assert reason in why_eager(function, X, calls=8)


def test_files_are_written_and_read_at_every_call(tmp_path):
    path = str(tmp_path / "x.pt")
    assert "file" in why_eager(lambda x: rt.save(x, path), X)
    assert "file" in why_eager(lambda: rt.load(path))
    config = Plain(tmp_path)
    assert "path's exists" in why_eager(lambda: config.scale.exists())
    follows(lambda x: x * len(config.scale.parts), setter(config, "scale", tmp_path / "more"))


def test_an_installed_library_is_not_entered_but_cannot_draw_unseen():
    source = "import random\ndef get(of): return of.scale\ndef draw(): return random.random() < 2"
    library = module_from(source, "library", __file__="/env/site-packages/library.py")
    config = Plain(2)
    follows(lambda x: x * library.get(config), setter(config, "scale", 3))
    assert "random numbers" in why_eager(lambda x: x * library.draw(), X)

    own = module_from("n = 2\ndef f(x): return x * n", __file__="/env/site-packages/settings.py")
    follows(own.f, setter(own, "n", 3))


def test_functions_with_a_backward_of_their_own():
    slope = [2.0]

    class Straight(rt.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x.round()

        @staticmethod
        def backward(ctx, grad):
            return grad * ctx.saved_tensors[0] * slope[0]

    class ThroughNumPy(Straight):
        @staticmethod
        def forward(ctx, x):
            return rt.tensor(np.sin(x.detach().numpy()))

    leaf = X.clone().requires_grad_()
    follows(
        lambda x: rt.autograd.grad(Straight.apply(x).sum(), x),
        lambda: slope.insert(0, 3.0),
        args=[leaf],
    )
    compiled = rt.compile(ThroughNumPy.apply)
    for x in rt.randn(8, 3):
        assert same(compiled(x), ThroughNumPy.apply(x))
    assert compiled.report().eager_calls


def test_a_backward_that_keeps_its_gradient_runs_when_it_is_asked_for():
    kept = Plain(None)

    class Keeping(rt.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return x * 2

        @staticmethod
        def backward(ctx, grad):
            kept.scale = grad
            return grad * 2

    compiled, leaf = rt.compile(Keeping.apply), X.clone().requires_grad_()
    for x in rt.randn(10, 3):
        compiled(leaf).backward(x)
        assert same(kept.scale, x)
    assert "through the custom op Keeping" in str(compiled.report())


def test_a_backward_reads_what_has_changed_since_the_call():
    class Reverse(rt.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return x.clone()

        @staticmethod
        def backward(ctx, grad):
            return -Reverse.rate * grad

    compiled, leaf = rt.compile(Reverse.apply), rt.ones((), requires_grad=True)
    for rate in range(10):
        Reverse.rate = 0
        result = compiled(leaf)
        Reverse.rate = rate
        assert rt.autograd.grad(result, leaf)[0].item() == -rate
