"""Where nn.Module refuses or keeps what PyTorch's would lose."""

import copy
import pickle
from pathlib import Path

import pytest

import retape as rt
from retape import nn


def snapshot(module):
    return {name: (x.dtype, x.tolist()) for name, x in module.state_dict().items()}


class Picky(nn.Linear):
    def _apply(self, fn):
        super()._apply(fn)
        self.history.append(self.weight.dtype)
        raise KeyError

    def _load_from_state_dict(self, state, prefix, metadata, strict, missing, unexpected, messages):
        self.register_buffer("added", rt.ones(1), persistent=False)
        super()._load_from_state_dict(
            state, prefix, metadata, strict, missing, unexpected, messages
        )
        if self.bias < -5:
            messages.append("the bias is too low")


def test_a_conversion_that_an_override_refuses_changes_nothing():
    net = nn.Sequential(nn.BatchNorm1d(1), Picky(1, 1))
    net[1].history = []
    net(rt.randn(3, 1)).sum().backward()
    before, mean, grad = snapshot(net), net[0].running_mean, net[1].bias.grad
    with pytest.raises(KeyError):
        net.double()
    assert snapshot(net) == before and net[1].history == []
    assert net[0].running_mean is mean and net[1].bias.grad is grad


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"1.bias": rt.tensor([-9.0])}, "too low"),
        ({"1.bias": rt.ones(2), "x": 1}, '(?s)unexpected keys: "x".*"1.bias" has shape'),
        ({"1.bias": 1}, "not a tensor"),
    ],
)
def test_a_load_that_is_refused_midway_changes_nothing(change, message):
    net = nn.Sequential(nn.Linear(1, 1), Picky(1, 1))
    before = snapshot(net)
    with pytest.raises((ValueError, TypeError), match=message):
        net.load_state_dict({name: x + 1 for name, x in net.state_dict().items()} | change)
    assert snapshot(net) == before and not list(net.buffers())


def test_a_refused_load_puts_extra_state_back():
    class Counting(nn.Module):
        def get_extra_state(self):
            return self.counts["seen"]

        def set_extra_state(self, state):
            self.counts["seen"][:] = state

    module = Counting()
    module.counts = {"seen": [1]}
    with pytest.raises(ValueError, match="other"):
        module.load_state_dict({"_extra_state": [2], "other": 3})
    assert module.counts == {"seen": [1]}


def test_an_overridden_load_takes_its_own_state_with_names_swapped():
    net = nn.Sequential(nn.Linear(1, 1), Picky(1, 1))
    first, second = net[0].bias.item(), net[1].bias.item()
    state = net.state_dict()
    net.load_state_dict(state | {"0.bias": state["1.bias"], "1.bias": state["0.bias"]})
    assert (net[0].bias, net[1].bias) == (second, first)


def test_conversions_keep_real_complex_and_tied_tensors_so():
    net = nn.Sequential(nn.Linear(1, 1), nn.Linear(1, 1, dtype=rt.cfloat))
    nn.init.constant_(net[1].bias, 1 + 2j)
    net[0].register_buffer("tied", rt.ones(1))
    net[1].register_buffer("tied", net[0].tied)
    for convert, real, complex in [
        (net.double, rt.float64, rt.cdouble),
        (net.half, rt.float16, rt.cfloat),
        (lambda: net.to(rt.cdouble), rt.float64, rt.cdouble),
        (lambda: net.to(rt.float32), rt.float32, rt.cfloat),
    ]:
        convert()
        assert (net[0].bias.dtype, net[0].tied.dtype, net[1].bias.dtype) == (real, real, complex)
        assert net[1].bias == 1 + 2j and net[0].tied is net[1].tied
    assert net[0].to(rt.cfloat).bias.dtype == rt.cfloat  # it is wholly real


@pytest.mark.parametrize("make", [rt.optim.Adam, lambda p: rt.optim.SGD(p, 0.1, momentum=0.9)])
def test_an_optimisers_complex_state_follows_a_conversion(make):
    def train(layer, between):
        optimizer = make(layer.parameters())
        for step in range(3):
            optimizer.zero_grad()
            layer.weight.abs().square().sum().backward()
            optimizer.step()
            if step == 0:
                between(layer)
        return optimizer.state[layer.weight]

    first = nn.Linear(2, 2, False, dtype=rt.cfloat)
    second = copy.deepcopy(first)
    expected, state = train(first, lambda layer: None), train(second, nn.Module.double)
    for name in state.keys() - {"step"}:
        rt.testing.assert_close(state[name], expected[name].cdouble(), rtol=1e-5, atol=1e-6)


class Holder(nn.Module):
    def __init__(self, held):
        super().__init__()
        self.own = nn.Linear(1, 1)
        self.held = held

    def forward(self, x):
        return x


@pytest.mark.parametrize(
    ("make", "fix"),
    [
        (lambda: [nn.ReLU(), nn.Linear(1, 1)], "ModuleList"),
        (lambda: {"a": [(nn.Sequential(nn.Linear(1, 1)),)]}, "ModuleDict"),
        (lambda: (nn.Dropout(),), "ModuleList"),
        (lambda: [nn.Parameter(rt.ones(1))], "ParameterList"),
    ],
)
def test_a_layer_in_a_plain_container_is_refused_at_each_call(make, fix):
    net = nn.Sequential(Holder(make()))
    for _ in range(2):
        with pytest.raises(ValueError, match=rf"Sequential\.0\.held is a plain container.*{fix}"):
            net(1)


def test_a_plain_container_may_hold_what_is_not_neglected():
    other, net = copy.deepcopy(Holder(None)), Holder([])
    frozen = nn.Sequential(nn.Linear(1, 1), nn.Dropout()).requires_grad_(False).eval()
    net.held += [net.own, net.own.bias, nn.Sequential(net.own), other.own, other.own.bias]
    net.held += [frozen, nn.ReLU(), net, net.held, nn.Unlisted([nn.Linear(1, 1)])]
    assert net(1) == 1 and len(net.state_dict()) == 2


def test_a_shallow_copy_of_a_list_has_its_own_items():
    items = nn.ParameterList([rt.ones(1)])
    twin = copy.copy(items).append(rt.ones(2))
    assert (len(items), len(twin), items[-1].numel()) == (1, 2, 1)


def test_a_module_that_release_0_1_0_pickled_still_works():
    net = pickle.loads((Path(__file__).parent / "fixtures/sequential_0.1.0.pickle").read_bytes())
    net.append(nn.Identity()).double()
    assert len(net) == 3 and net[0].weight == 2 and net(rt.tensor([3.0]).double()) == 7
