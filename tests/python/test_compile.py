"""What retape.compile takes and gives."""

import collections
import copy
import dataclasses
import gc
import inspect
import pickle
import threading
import weakref

import pytest
from compiling import X, replays, same, why_eager

import retape as rt
from retape import nn


@rt.compile
def doubled(x):
    """Twice as much."""
    return x * 2


class Scaled(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(3, 2)
        self.scale = 2.0

    def forward(self, x):
        return self.layer(x) * self.scale

    @rt.compile(check_every=0)
    def shifted(self, x, by=1):
        return self(x) + by


def test_the_report_counts_calls_and_prints():
    compiled = rt.compile(lambda x: (x * x + 1).tanh() if len(x) == 3 else x.sum().item())
    for x in [X] * 6 + [X[:2]] * 3:
        compiled(x)
    report = compiled.report()
    assert report.replayed_calls + report.recorded_calls == 6
    [program], [eager] = report.programs, report.reasons
    assert program.replays == report.replayed_calls > 0 and not program.is_backward
    assert 0 < program.kernels <= program.recorded_kernels == 3
    assert eager.calls == report.eager_calls == 3 and "item()" in eager.reason
    assert eager.reason in str(report) and str(program)


def test_a_decorated_function_keeps_its_name_and_pickles_by_it():
    replays(doubled, lambda x: x * 2, x=X)
    assert (doubled.__name__, doubled.__doc__) == ("doubled", "Twice as much.")
    assert list(inspect.signature(doubled).parameters) == ["x"]
    assert pickle.loads(pickle.dumps(doubled)) is doubled
    replays(pickle.loads(pickle.dumps(rt.compile(rt.tanh))), rt.tanh, X)


def test_a_method_is_compiled_for_all_instances():
    for net in Scaled(), Scaled():
        replays(net.shifted, lambda x, by, net=net: net(x) + by, X, by=3)
    assert len([each for each in Scaled.shifted.report().programs if not each.is_backward]) == 1


def test_options():
    assert rt.compile(len, disable=True) is len
    ignoring = rt.compile(rt.exp, backend="inductor", mode="max-autotune", dynamic=True, options={})
    replays(ignoring, rt.exp, X)
    with pytest.raises(rt.errors.ValueError, match="fullgraph.*item"):
        rt.compile(lambda x: x.sum().item(), fullgraph=True)(X)
    with pytest.raises(rt.errors.ValueError, match="max_programs"):
        rt.compile(rt.exp, max_programs=0)
    with pytest.raises(TypeError, match="function or module"):
        rt.compile(X)
    with pytest.raises(TypeError, match="full_graph"):
        rt.compile(rt.exp, full_graph=True)
    bounded = rt.compile(rt.exp, max_programs=2)
    for size in 1, 2, 3:
        replays(bounded, rt.exp, X[:size])
    assert len(bounded.report().programs) == 2


def test_errors_come_through_and_leave_it_usable():
    compiled = rt.compile(lambda x, index, divisor: x[index] * (1 // divisor))
    with pytest.raises(ZeroDivisionError):
        compiled(X, rt.tensor([0]), 0)
    replays(compiled, compiled.__wrapped__, X, rt.tensor([0]), 1)
    with pytest.raises(IndexError):
        compiled(X, rt.tensor([3]), 1)
    replays(compiled, compiled.__wrapped__, X, rt.tensor([2]), 1)


def test_a_compiled_module_is_still_that_module():
    net = Scaled()
    compiled = rt.compile(net)
    replays(compiled, net, X)
    assert isinstance(compiled, Scaled) and repr(compiled) == repr(net)
    assert list(compiled.state_dict()) == ["layer.weight", "layer.bias"]
    assert all(a is b for a, b in zip(compiled.parameters(), net.parameters(), strict=True))
    assert compiled.eval() is compiled and not net.training and not net.layer.training
    compiled.scale = 3.0
    compiled.load_state_dict(Scaled().state_dict())
    assert net.scale == 3.0
    replays(compiled, net, X)
    replays(compiled.double(), net, X.double())

    layers = rt.compile(nn.Sequential(nn.Linear(3, 3), nn.ReLU(), nn.Linear(3, 1)))
    assert len(layers) == 3 and type(layers[:2]) is nn.Sequential
    outer = nn.Sequential(layers, nn.Tanh())
    assert list(outer.state_dict())[0] == "0.0.weight"
    replays(rt.compile(outer), outer, X)


@pytest.mark.parametrize("copied", [copy.deepcopy, lambda net: pickle.loads(pickle.dumps(net))])
def test_copies_are_compiled_and_apart(copied):
    holder = Scaled()
    holder.forward = rt.compile(holder.forward)
    for net in rt.compile(Scaled()), holder:
        expected = net(X)
        twin = copied(net)
        net.scale = 5.0
        reporting = twin.forward if net is holder else twin
        replays(reporting, lambda x, expected=expected: expected, X)
    shallow = copy.copy(original := rt.compile(Scaled()))
    assert shallow.layer is original.layer
    replays(shallow, original, X)


def test_the_gradients_of_a_compiled_module():
    net = Scaled()
    compiled = rt.compile(net)
    for x in rt.randn(8, 4, 3):
        grads = [
            rt.autograd.grad(f(x).square().sum(), [*net.parameters()]) for f in (net, compiled)
        ]
        assert same(*grads)
    assert any(each.is_backward and each.replays for each in compiled.report().programs)


def test_a_module_that_holds_its_compiled_forward_is_freed():
    held, wrapped = Scaled(), rt.compile(Scaled())
    held.forward = rt.compile(held.forward)
    for _ in range(6):
        held(X), wrapped(X), held.shifted(X)
    assert held.forward.report().replayed_calls and wrapped.report().replayed_calls
    references = [weakref.ref(each) for each in (held, held.layer.weight, wrapped, wrapped.layer)]
    del held, wrapped
    gc.collect()
    assert [reference() for reference in references] == [None] * 4


Pair = collections.namedtuple("Pair", "first second")


@dataclasses.dataclass(frozen=True, slots=True)
class Slotted:
    value: object


@dataclasses.dataclass
class Output:
    value: object
    note: str = "fine"


def test_results_may_nest():
    def function(x):
        y = x * 2
        nested = {"pair": Pair(y, None), 3: [y, (1, 2.5, -0.0, True, 1j, 10**30)], "is": x}
        return nested, x.max(0), x.shape, collections.OrderedDict(b=y + 1, a="text")

    compiled = rt.compile(function)
    replays(compiled, function, X)
    first, second = compiled(X)[0], compiled(X)[0]
    assert first["is"] is X and first["pair"].first is first[3][0]
    assert first is not second and first[3][0] is not second[3][0]

    compiled = rt.compile(lambda x: Output(Slotted(x + 1)))
    for x in rt.randn(6, 3):
        output = compiled(x)
        assert output.note == "fine" and same(output.value.value, x + 1)
    assert compiled.report().replayed_calls


def test_other_results_are_eager():
    assert "returns a set" in why_eager(lambda x: {1}, X)
    assert "returns a function" in why_eager(lambda x: lambda: 1, X)
    assert "list that it was given" in why_eager(lambda items: (items,), [X])
    assert "the same one twice" in why_eager(lambda x: [[x]] * 2, X)
    assert "subclass" in why_eager(lambda x: nn.Parameter(x + 1, requires_grad=False), X)


@pytest.mark.parametrize("rows", [2, 6000])
def test_threads_call_one_function_at_once(rows):
    net = Scaled().requires_grad_(False)
    compiled = rt.compile(net)
    agreed = []

    def work(x):
        agreed.extend(same(compiled(x), net(x)) for _ in range(30))

    threads = [threading.Thread(target=work, args=[x]) for x in rt.randn(3, rows, 3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert agreed == [True] * 90 and compiled.report().replayed_calls
